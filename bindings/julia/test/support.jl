# The models and data that the tests share.

"LibSPN's example. Its sums are layer 4, and its root layer 7."
function libspn_example()::Model
    builder = Builder(fill(Variable(:indicator, 2), 3))
    layer = add_leaves!(builder)
    layer = add_decompositions!(builder, layer, [[1, 2, 3], [2, 1, 3]])
    layer = add_permute_product!(builder, layer, 2)
    layer = add_sum!(builder, layer, 2)
    layer = add_permute_product!(builder, layer, 2)
    layer = add_merge_decomps!(builder, layer)
    return Model(builder, add_root_sum!(builder, layer))
end

"A class that is 1 with probability 0.75, and a normal variable whose mean is 10 times the class."
function two_clusters()::Model
    builder = Builder([Variable(:indicator, 2), Variable(:gaussian)])
    class, position = add_leaves!(builder, [1]), add_leaves!(builder, [2]; num_components = 2)
    root = add_root_sum!(builder, add_product!(builder, [class, position]; product = :reduce))
    set_parameters!(builder, position, [0 10; 1 1])
    return Model(set_parameters!(builder, root, [1, 3]), root)
end

const BITS = libspn_example()
const CLUSTERS = two_clusters()
const STATES = [Float64(state >> bit & 1) for bit in 0:2, state in 0:7]
const SAMPLES = rand(Xoshiro(1), BITS, 200)

"Equality within the library's precision."
a ≃ b = size(a) == size(b) && all(isapprox.(a, b; atol = 2e-4, nans = true))

"The exception that `f()` throws."
function thrown(@nospecialize(f))
    try
        f()
    catch exception
        return exception
    end
    error("nothing was thrown")
end
