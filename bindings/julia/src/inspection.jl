# A model's structure, for programs and for people.

"A model has the layers `1:num_layers(model)`, numbered as its builder added them."
num_layers(model::Model)::Int = C.bspn_model_num_layers(model.handle)

"The layer whose single node is the model's output."
root_layer(model::Model)::Int = julia_index(C.bspn_model_root(model.handle))

"What a layer is: `:leaves` if `add_leaves!` made it, `:sum` if `add_sum!` did, and so on."
function layer_kind(model::Model, layer::Integer)::Symbol
    id = c_index(layer, :layer)
    return name_of(C.LAYER, scalar_result(out -> C.bspn_model_layer_kind(model.handle, id, out), UInt32))
end

"The layers that a layer reads."
function layer_inputs(model::Model, layer::Integer)::Vector{Int}
    id = c_index(layer, :layer)
    inputs = list_result((list...) -> C.bspn_model_layer_inputs(model.handle, id, list...), C.bspn_layer)
    return map(julia_index, inputs)
end

"A layer's numbers of scopes and decompositions, dummies included; `(0, 0)` if it is not under the root."
function layer_grid(model::Model, layer::Integer)::Tuple{Int,Int}
    scopes, decompositions = Ref{Csize_t}(), Ref{Csize_t}()
    check(C.bspn_model_layer_grid(model.handle, c_index(layer, :layer), scopes, decompositions))
    return scopes[], decompositions[]
end

c_place(layer::Integer, scope::Integer, decomposition::Integer)::NTuple{3,UInt32} =
    c_index(layer, :layer), c_index(scope, :scope), c_index(decomposition, :decomposition)

"How many nodes a block of a layer's grid has."
function block_width(model::Model, layer::Integer, scope::Integer, decomposition::Integer)::Int
    place = c_place(layer, scope, decomposition)
    return scalar_result(out -> C.bspn_model_block_width(model.handle, place..., out), Csize_t)
end

"The variables under a block of a layer's grid, ascending. A dummy has none."
function block_scope(model::Model, layer::Integer, scope::Integer, decomposition::Integer)::Vector{Int}
    place = c_place(layer, scope, decomposition)
    columns = list_result((list...) -> C.bspn_model_block_scope(model.handle, place..., list...), UInt32)
    return map(julia_index, columns)
end

"""
    bins(model::Model, variable) -> (; edges, step)

A histogram variable's `edges`, ascending, and one more than its bins; none before training. A leaf's
parameters are its probabilities: the lower tail's, the bins', and the upper tail's.

`step` is the spacing of the variable's values, and the edges then lie halfway between two. It is `nothing` if
they are not evenly spaced, and a value with a probability of its own then has two equal edges.
"""
function bins(
    model::Model, variable::Key,
)::@NamedTuple{edges::Vector{Float64}, step::Union{Float64,Nothing}}
    column, step = c_variable(model, variable), Ref{Float64}()
    edges = list_result((list...) -> C.bspn_model_bins(model.handle, column, step, list...), Float64)
    return (; edges, step = step[] == 0 ? nothing : step[])
end

counted(count::Int, noun::String)::String = "$count $noun$(count == 1 ? "" : "s")"

function Base.show(io::IO, model::Model)
    counts = (num_variables(model), num_layers(model), num_parameters(model))
    print(io, "Model(", join(counted.(counts, ("variable", "layer", "parameter")), ", "), ")")
end

function Base.show(io::IO, ::MIME"text/plain", model::Model)
    bytes = list_result((list...) -> C.bspn_model_summary(model.handle, list...), UInt8)
    parts = split(rstrip(String(bytes), ['\0', '\n']), "\n\n")
    join(io, map(renumber_summary_part, parts), "\n\n")
end

function renumber_summary_part(part::AbstractString)::String
    # In the list of columns, any number but a line's first belongs to a name or a label.
    renumber(number::AbstractString) = lpad(count_from_one(lstrip(number)), length(number))
    startswith(part, "column ") && return replace(part, r"^ *\d+(?=  )"m => renumber)
    return join(map(renumber_summary_line, split(part, '\n')), '\n')
end

"Counts a line's layers from 1, and keeps its columns in place."
function renumber_summary_line(line::AbstractString)::String
    row = match(r"^( *\d+)(  [a-z][a-z_ ]*? +)((?:\d.*?)?) ( *(?:\[|unused).*)$", line)
    isnothing(row) && return replace(line, r"layer \d+" => count_from_one)
    layer, kind, inputs, rest = row
    renumbered = count_from_one(inputs)
    padding_used = min(length(renumbered) - length(inputs), length(rest) - length(lstrip(rest)))
    number = lpad(count_from_one(lstrip(layer)), length(layer))
    return string(number, kind, renumbered, ' ', rest[padding_used+1:end])
end
