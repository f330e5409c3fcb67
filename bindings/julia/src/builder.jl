# Structures, layer by layer.

"""
    Builder(variables::AbstractVector{Variable}; seed::Integer = 0)

A structure under construction. Each `add_...!` function returns the number of its new layer, a grid of
`(scopes, decompositions)` blocks of nodes, and `Model(builder, root)` finishes it. The seed decides random
decompositions and the parameters that are not set. A refused call leaves the builder as it was.
"""
struct Builder
    handle::Handle{C.bspn_builder}
    num_variables::Int

    function Builder(variables::AbstractVector{Variable}; seed::Integer = 0)
        listed, c_seed = c_variables(variables), field_value(UInt64, :seed, seed)::UInt64
        handle = new_handle(out -> C.bspn_builder_new(listed, length(listed), c_seed, out), C.bspn_builder)
        return new(handle, length(listed))
    end
end

Base.show(io::IO, builder::Builder) = print(io, "Builder(", counted(builder.num_variables, "variable"), ")")

function add_layer!(add::Function, (; handle)::Builder, arguments...)::Int
    return julia_index(scalar_result(out -> @lock(handle.lock, add(handle, arguments..., out)), C.bspn_layer))
end

const Indices = AbstractVector{<:Integer}

"""
    add_leaves!(builder::Builder, [variables]; num_components::Integer = 1) -> Int

A block of leaves for each of the variables listed, or for all. Indicators have a node per value instead of
`num_components`.
"""
function add_leaves!(
    builder::Builder, variables::Indices = 1:builder.num_variables; num_components::Integer = 1,
)::Int
    columns, count = c_indices(variables, :variable), c_count(num_components, :num_components)
    return add_layer!(C.bspn_add_leaves, builder, columns, length(columns), count)
end

"""
    add_decompositions!(builder::Builder, input::Integer, num_decomps::Integer) -> Int
    add_decompositions!(builder::Builder, input::Integer, permutations::AbstractVector) -> Int

Orderings of the input's scopes, random or given as in `[[1, 2, 3], [2, 1, 3]]`. They are padded with dummies
to suit the products above.
"""
add_decompositions!(builder::Builder, input::Integer, num_decomps::Integer)::Int = add_layer!(
    C.bspn_add_decompositions, builder, c_index(input, :input), c_count(num_decomps, :num_decomps), C_NULL, 0,
)

function add_decompositions!(builder::Builder, input::Integer, permutations::AbstractVector{<:Indices})::Int
    allequal(length, permutations) && !any(isempty, permutations) ||
        throw(DimensionMismatch("each of the permutations must list all the input's scopes"))
    id, scopes = c_index(input, :input), c_indices(Iterators.flatten(permutations), :scope)
    return add_layer!(C.bspn_add_decompositions, builder, id, length(permutations), scopes, length(scopes))
end

"The outer products of each `num_factors` adjacent scopes. The last one's node varies fastest."
add_permute_product!(builder::Builder, input::Integer, num_factors::Integer)::Int = add_layer!(
    C.bspn_add_permute_product, builder, c_index(input, :input), c_count(num_factors, :num_factors),
)

"The element-wise products of each `num_factors` adjacent, equally wide scopes."
add_reduce_product!(builder::Builder, input::Integer, num_factors::Integer)::Int =
    add_layer!(C.bspn_add_reduce_product, builder, c_index(input, :input), c_count(num_factors, :num_factors))

"`num_sums` weighted sums over each block."
add_sum!(builder::Builder, input::Integer, num_sums::Integer)::Int =
    add_layer!(C.bspn_add_sum, builder, c_index(input, :input), c_count(num_sums, :num_sums))

"Concatenates the nodes of adjacent decompositions of one scope, which leaves `num_decomps` of them."
add_merge_decomps!(builder::Builder, input::Integer, num_decomps::Integer = 1)::Int =
    add_layer!(C.bspn_add_merge_decomps, builder, c_index(input, :input), c_count(num_decomps, :num_decomps))

"One sum over all the nodes of a layer with one scope."
add_root_sum!(builder::Builder, input::Integer)::Int =
    add_layer!(C.bspn_add_root_sum, builder, c_index(input, :input))

"""
    add_class_root!(builder::Builder, input::Integer, class_variable::Integer) -> Int

A sum over each decomposition, selected by the class and weighted by a prior. The class variable has as many
values as the input has decompositions, and lies outside its scope.
"""
add_class_root!(builder::Builder, input::Integer, class_variable::Integer)::Int = add_layer!(
    C.bspn_add_class_root, builder, c_index(input, :input), c_index(class_variable, :class_variable),
)

"Layers with equal numbers of scopes, side by side along the decompositions."
add_stack!(builder::Builder, inputs::Indices)::Int =
    add_layer!(C.bspn_add_stack, builder, c_indices(inputs, :input), length(inputs))

"""
    add_product!(builder::Builder, inputs; product::Symbol = :auto) -> Int

The product of the blocks at each grid position of equally shaped layers: `:permute`, `:reduce`, or `:auto`,
which reduces where the factors are equally wide.
"""
function add_product!(builder::Builder, inputs::Indices; product::Symbol = :auto)::Int
    ids, code = c_indices(inputs, :input), code_of(C.PRODUCT, product, :product)
    return add_layer!(C.bspn_add_product, builder, ids, length(ids), code)
end

"`num_sums` sums over all the blocks at each grid position of equally shaped layers."
add_mixture!(builder::Builder, inputs::Indices, num_sums::Integer = 1)::Int = add_layer!(
    C.bspn_add_mixture, builder, c_indices(inputs, :input), length(inputs), c_count(num_sums, :num_sums),
)

"""
    add_selection!(builder::Builder, blocks::AbstractVecOrMat) -> Int

A grid that shares blocks of earlier layers. `blocks[scope, decomposition]` is a pair `layer => index`, where
`index` counts that layer's blocks from 1, through all the decompositions of a scope before the next scope.
"""
function add_selection!(builder::Builder, blocks::AbstractVecOrMat{<:Pair{<:Integer,<:Integer}})::Int
    listed = C.bspn_block[
        C.bspn_block(c_index(layer, :layer), c_index(index, :index)) for (layer, index) in permutedims(blocks)
    ]
    return add_layer!(C.bspn_add_selection, builder, listed, length(listed), size(blocks, 2))
end

"""
    set_parameters!(builder::Builder, layer::Integer, values::AbstractArray{<:Real}) -> Builder

Sets a layer's parameters, in the order of [`parameters`](@ref). Weights are normalised, and zeros stay zero
in training.
"""
function set_parameters!(builder::Builder, layer::Integer, values::AbstractArray{<:Real})::Builder
    (; handle), id, doubles = builder, c_index(layer, :layer), c_doubles(values)
    check(@lock handle.lock C.bspn_set_parameters(handle, id, doubles, length(doubles)))
    return builder
end

"""
    Model(builder::Builder, root::Integer)

The model whose output is the layer `root`, checked to be complete and decomposable. The builder can be used
further.
"""
function Model((; handle)::Builder, root::Integer)
    id = c_index(root, :root)
    return @lock handle.lock new_model(out -> C.bspn_builder_build(handle, id, out))
end
