# Models and their parameters.

"""
    Model(variables::AbstractVector{Variable}, [data::AbstractMatrix]; options...)

An untrained model with a ready-made structure. [`fit`](@ref) trains it. A model never changes, and any number
of threads may query it at once.

| Option | Meaning |
|:--|:--|
| `structure` | `:auto`, `:random_trees`, `:chain`, `:hidden_chow_liu` (needs `data`), `:quad_tree`, `:quad_graph` |
| `product` | `:auto`, `:permute` (outer) or `:reduce` (element-wise) |
| `width` | Nodes per block |
| `repetitions` | Sub-circuits mixed at the root |
| `depth` | In random trees, splits from the root down, below which variables are independent |
| `image` | The `size` of the array whose `vec` is an image: `(width, height)` or `(channels, width, height)` |
| `class_variable` | A discrete variable, outside the image, whose values each get a sum at the root |
| `seed` | Decides the splits and the starting parameters; 0 by default |
"""
mutable struct Model
    const handle::Handle{C.bspn_model}
    const schema::Union{Schema,Nothing}
    "One for each of the queries that have run at the same time. The list is replaced, never changed."
    @atomic evaluators::Vector{Handle{C.bspn_evaluator}}
end

"A rough figure for a parameter with its packed copies and look-up tables."
const BYTES_PER_PARAMETER = 16

"The model that `create(out)` makes."
function new_model(create::Function)::Model
    handle = new_handle(create, C.bspn_model)
    address = C.bspn_model_schema(handle)
    model = Model(handle, address == C_NULL ? nothing : Schema(address, handle), Handle{C.bspn_evaluator}[])
    note_allocation(BYTES_PER_PARAMETER * num_parameters(model))
    return model
end

function Model(variables::AbstractVector{Variable}, data::Union{AbstractMatrix,Nothing} = nothing; options...)
    keywords = Keywords(options)
    refuse_unknown(keywords, STRUCTURE_KEYWORDS)
    listed, table, structure = c_variables(variables), input(data), structure_options(keywords)
    return new_model(out -> C.bspn_model_new(listed, length(listed), table, structure, out))
end

"How many rows the model's data has."
num_variables(model::Model)::Int = C.bspn_model_num_variables(model.handle)

"How many parameters the model's layers have together."
num_parameters(model::Model)::Int = C.bspn_model_num_parameters(model.handle)

"The model's variables, one for each row of its data."
variables(model::Model)::Vector{Variable} =
    variables_result((out, count) -> C.bspn_model_variables(model.handle, out, count), num_variables(model))

"""
    schema(model::Model) -> Union{Schema,Nothing}
    schema(table::Table) -> Schema

The names, kinds and labels of the columns. A model has them if it was trained on a table. It leaves out ids,
free text and empty columns, and pools rare labels as `"(other)"`.
"""
schema(model::Model)::Union{Schema,Nothing} = model.schema

"""
    with_schema(model::Model, schema::Union{Schema,Nothing}) -> Model

The same model with names for its variables, or without. A column of labels needs a variable with a value for
each, and may have one more for any other label.
"""
with_schema(model::Model, schema::Union{Schema,Nothing})::Model =
    new_model(out -> C.bspn_model_with_schema(model.handle, something(schema, C_NULL), out))

"The schema that names and tables need."
required(schema::Schema)::Schema = schema
required(::Nothing) = throw(ArgumentError(
    "the model has no names for its variables: train it on a table, or give it some by with_schema",
))

"The library's number for a variable."
c_variable(::Model, variable::Integer)::UInt32 = c_index(variable, :variable)
c_variable(model::Model, name::Name)::UInt32 = place_of(required(model.schema), name) - 1

"""
    parameters(model::Model, layer::Integer) -> Vector{Float64}

A layer's parameters, in linear space. Where its blocks are equally wide, they reshape to

- `(out, in, decomposition, scope)` for sums and mixtures;
- `(p, component, scope)` for leaves, where `p` runs over the categories' probabilities, or is the success
  probability, the rate, or the mean and the standard deviation.

A class root has its prior, and then `(in, class)`.
"""
function parameters(model::Model, layer::Integer)::Vector{Float64}
    id = c_index(layer, :layer)
    return list_result((list...) -> C.bspn_model_parameters(model.handle, id, list...), Float64)
end

"""
    with_parameters(model::Model, layer::Integer, values::AbstractArray{<:Real}) -> Model

A new model with one layer's parameters replaced, in the order of [`parameters`](@ref). Weights are
normalised.
"""
function with_parameters(model::Model, layer::Integer, values::AbstractArray{<:Real})::Model
    id, doubles = c_index(layer, :layer), c_doubles(values)
    return new_model(out -> C.bspn_model_with_parameters(model.handle, id, doubles, length(doubles), out))
end

Base.copy(model::Model)::Model = new_model(out -> C.bspn_model_clone(model.handle, out))
Base.deepcopy_internal(model::Model, copies::IdDict) = get!(() -> copy(model), copies, model)::Model
Base.broadcastable(model::Model) = Ref(model)
