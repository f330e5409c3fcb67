# The Julia side of tests/interop/run, which does what c.c does.

using BlockSPN, Printf

const TRAINING = UInt8[0 0 0; 0 0 1; 1 1 0; 1 1 1; 1 1 1; 0 1 1; 0 0 0; 1 1 0]'
const QUERY = [0; 0; 0;; 1; 0; 1;; 1; missing; 0;; missing; missing; 1]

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

if length(ARGS) == 2 && ARGS[1] == "write"
    model = fit(libspn_example(), TRAINING; num_iter = 5, progress = false)
    save_model(ARGS[2], model)
elseif length(ARGS) == 2 && ARGS[1] == "read"
    model = load_model(ARGS[2])
else
    println(stderr, "usage: julia $PROGRAM_FILE write|read FILE")
    exit(2)
end
for score in logpdf(model, QUERY)
    @printf "score %.12f\n" score
end
for sample in eachcol(BlockSPN.sample!(model, zeros(UInt8, 3, 8), 7))
    println("sample ", join(sample, ' '))
end
