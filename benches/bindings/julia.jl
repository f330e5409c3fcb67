# Times the main calls through BlockSPN.jl beside raw ccalls of the same library:
#
#     julia --project=bindings/julia benches/bindings/julia.jl
#
# The two sides take turns, and each reports its fastest round. Both use one thread of the CPU.

using BlockSPN, Dates, Printf, Random
using BlockSPN: C

const LIBRARY = BlockSPN.library_path()
const SECONDS_PER_CALL = 3
const ONE_THREAD = (; device = :cpu, threads = 1)

"The seconds that one call of `f` takes, over a round of `repeats`."
@noinline time_round(f::F, repeats::Int) where {F} = @elapsed(for _ in 1:repeats; f(); end) / repeats

function compare(name::String, raw::Function, bound::Function; repeats::Int = 1)::Nothing
    time_round(raw, 1), time_round(bound, 1)
    raw_seconds, bound_seconds, deadline = Inf, Inf, time() + SECONDS_PER_CALL
    while time() < deadline
        raw_seconds = min(raw_seconds, time_round(raw, repeats))
        bound_seconds = min(bound_seconds, time_round(bound, repeats))
    end
    raw_ns, bound_ns = 1e9raw_seconds, 1e9bound_seconds
    added = bound_ns - raw_ns
    @printf "%-26s %12.0f %12.0f %10.0f %8.1f%%\n" name raw_ns bound_ns added 100added / raw_ns
end

succeed(status::Ptr{Cvoid})::Nothing = status == C_NULL ? nothing : error("a raw call failed")

"The caller keeps the array alive."
describe(M::Type, array::Array{Float64}) =
    Ref(M(pointer(array), C.ELEMENT.f64, 0, size(array, 2), size(array, 1), size(array, 1), 1))

raw_logpdf(evaluator::Ptr, data::Ref, out::Vector{Float64}) = succeed(@ccall LIBRARY.bspn_log_likelihood(
    evaluator::Ptr{Cvoid}, data::Ref{C.bspn_matrix}, out::Ptr{Float64}, length(out)::Csize_t,
)::Ptr{Cvoid})

raw_impute(evaluator::Ptr, data::Ref, out::Ref) = succeed(@ccall LIBRARY.bspn_impute(
    evaluator::Ptr{Cvoid}, data::Ref{C.bspn_matrix}, out::Ref{C.bspn_matrix_mut},
)::Ptr{Cvoid})

raw_sample(evaluator::Ptr, out::Ref) = succeed(@ccall LIBRARY.bspn_sample(
    evaluator::Ptr{Cvoid}, C_NULL::Ptr{Cvoid}, 1::UInt64, 0::UInt64, out::Ref{C.bspn_matrix_mut},
)::Ptr{Cvoid})

function raw_fit(model::Ptr, data::Ref, options::C.bspn_fit_options, device::C.bspn_device_options)::Nothing
    out = Ref(C_NULL)
    succeed(@ccall LIBRARY.bspn_fit(
        model::Ptr{Cvoid}, data::Ref{C.bspn_matrix}, options::Ptr{C.bspn_fit_options},
        device::Ptr{C.bspn_device_options}, out::Ref{Ptr{Cvoid}},
    )::Ptr{Cvoid})
    @ccall LIBRARY.bspn_model_free(out[]::Ptr{Cvoid})::Cvoid
end

function time_single_observations(model::Model)::Nothing
    data = rand(Xoshiro(0), model, 2)
    observation, column, score, completed = data[:, 1], view(data, :, 1), [0.0], data[:, 1]
    nullable = Vector{Union{Missing,Float64}}(observation)
    logpdf(model, observation)
    evaluator = only(@atomic model.evaluators).pointer
    table, results = describe(C.bspn_matrix, observation), describe(C.bspn_matrix_mut, completed)
    score_raw() = raw_logpdf(evaluator, table, score)
    impute_raw() = raw_impute(evaluator, table, results)
    GC.@preserve model observation completed for (name, raw, bound) in [
        ("logpdf, one observation", score_raw, () -> logpdf(model, observation)),
        ("logpdf, a view of one", score_raw, () -> logpdf(model, column)),
        ("logpdf, one with Missing", score_raw, () -> logpdf(model, nullable)),
        ("impute, one observation", impute_raw, () -> impute(model, observation)),
    ]
        compare(name, raw, bound; repeats = 200)
    end
end

function time_batches(model::Model, data::Matrix{Float64})::Nothing
    evaluator, rng = Evaluator(model; ONE_THREAD...), Xoshiro(1)
    incomplete = map(cell -> rand(rng) < 0.5 ? NaN : cell, data)
    scores, out = zeros(size(data, 2)), similar(data)
    table, incomplete_table = describe(C.bspn_matrix, data), describe(C.bspn_matrix, incomplete)
    results, raw = describe(C.bspn_matrix_mut, out), evaluator.handle.pointer
    options = BlockSPN.team_options(BlockSPN.Keywords())
    options.num_iter, options.batch_size = 10, 512
    device = BlockSPN.device_options(BlockSPN.Keywords(pairs(ONE_THREAD)))
    GC.@preserve evaluator data incomplete out model begin
        compare("logpdf, batch", () -> raw_logpdf(raw, table, scores), () -> logpdf(evaluator, data))
        compare(
            "impute, batch",
            () -> raw_impute(raw, incomplete_table, results),
            () -> impute(evaluator, incomplete),
        )
        compare("rand, batch", () -> raw_sample(raw, results), () -> rand(rng, evaluator, size(data, 2)))
        compare(
            "fit, 10 updates of 512",
            () -> raw_fit(model.handle.pointer, table, options, device),
            () -> fit(model, data; num_iter = 10, batch_size = 512, progress = false, ONE_THREAD...),
        )
    end
end

"A table with numbers, labels, booleans and dates, a tenth of whose cells are gaps."
function orders(rows::Int)::NamedTuple
    rng = Xoshiro(2)
    gappy(values::AbstractVector) = [rand(rng) < 0.1 ? missing : value for value in values]
    return map(gappy, (
        price = 100rand(rng, rows), weight = randn(rng, rows), items = rand(rng, 1:20, rows),
        city = rand(rng, ["city $n" for n in 1:50], rows), payment = rand(rng, ["cash", "card"], rows),
        courier = rand(rng, ["post", "van", "bicycle"], rows), is_gift = rand(rng, Bool, rows),
        day = Date(2020) .+ Day.(rand(rng, 0:999, rows)),
    ))
end

# The raw side gets cells that are already encoded, so the difference is all that names cost.
function time_tables(model::Model, columns::NamedTuple)::Nothing
    evaluator, rng, table = Evaluator(model; ONE_THREAD...), Xoshiro(1), Table(columns)
    record, cells = map(first, columns), BlockSPN.encode(model, columns)
    observation, completed, scores, out = cells[:, 1], cells[:, 1], zeros(size(cells, 2)), similar(cells)
    one, one_out = describe(C.bspn_matrix, observation), describe(C.bspn_matrix_mut, completed)
    all, all_out = describe(C.bspn_matrix, cells), describe(C.bspn_matrix_mut, out)
    raw = evaluator.handle.pointer
    GC.@preserve evaluator observation completed cells out for (name, call, bound, repeats) in [
        ("logpdf, a record", () -> raw_logpdf(raw, one, scores), () -> logpdf(evaluator, record), 200),
        ("impute, a record", () -> raw_impute(raw, one, one_out), () -> impute(evaluator, record), 200),
        ("logpdf, named tuple", () -> raw_logpdf(raw, all, scores), () -> logpdf(evaluator, columns), 1),
        ("logpdf, Table", () -> raw_logpdf(raw, all, scores), () -> logpdf(evaluator, table), 1),
        ("impute, named tuple", () -> raw_impute(raw, all, all_out), () -> impute(evaluator, columns), 1),
        ("impute, Table", () -> raw_impute(raw, all, all_out), () -> impute(evaluator, table), 1),
        ("rand, named tuple", () -> raw_sample(raw, all_out), () -> rand(rng, evaluator, length(scores)), 1),
    ]
        compare(name, call, bound; repeats)
    end
end

bits(count::Int) = fill(Variable(:categorical, 2), count)
# A small model's calls are short enough for nanoseconds to show.
small = Model(bits(3); structure = :random_trees, width = 2, repetitions = 1)
large = Model(bits(16); structure = :random_trees, width = 8, repetitions = 8)
data = rand(Xoshiro(0), large, 10_000)
println("$LIBRARY\nSingle observations: $small\nBatches of $(size(data, 2)): $large")
@printf "%-26s %12s %12s %10s %9s\n" "call" "ccall, ns" "binding, ns" "added, ns" "added"
time_single_observations(small)
time_batches(large, data)

columns = orders(100_000)
named = fit(orders(2000); width = 8, repetitions = 4, num_iter = 5, progress = false)
println("Tables of $(length(columns.price)) rows and $(length(columns)) columns: $named")
time_tables(named, columns)
