log_normal(x::Real) = -x^2 / 2 - log(2π) / 2

@testset "probabilities" begin
    @test logpdf(CLUSTERS, [1, 11.0]) ≃ log(0.75) + log_normal(1)
    @test log_conditional(CLUSTERS, [NaN, 11], [1, NaN]) ≃ log_normal(1)
    @test log_interval(CLUSTERS, [NaN NaN; 10 NaN], [NaN NaN; NaN 0]) ≃ log.([0.375, 0.125])
    @test log_interval(CLUSTERS, [NaN, NaN], [NaN, NaN]; value_weights = [1.0, 0]) ≃ log(0.25)
    @test posterior(CLUSTERS, [NaN NaN; 5 0], 1) ≃ [0.25 1; 0.75 0]
    @test cell_log_conditionals(CLUSTERS, [0 NaN; 5 0]) ≃
          [log(0.25) NaN; log_normal(5) log(0.25) + log_normal(0)]
end

@testset "a range given other cells" begin
    open, from_ten = [NaN, NaN], [NaN, 10]
    @test log_interval(CLUSTERS, from_ten, open; given = [1, missing]) ≃ log(0.5)
    @test log_interval(CLUSTERS, [from_ten from_ten], [open open]; given = [NaN NaN; 11 9]) ≃ [0, -Inf]
    @test log_interval(CLUSTERS, open, open; value_weights = [1.0, 0], given = [NaN, 5]) ≃ log(0.25)
end

@testset "quantiles" begin
    # A standard normal variable is below 1.96 with probability 0.975.
    @test quantiles(CLUSTERS, [0 1; NaN 3], 2, [0.5, 0.975]) ≃ [0 10; 1.96 11.96]
    @test quantiles(CLUSTERS, [1, missing], 2, 0:1) == [-Inf, Inf]
    @test quantiles(CLUSTERS, [missing, 5], 1, [0.2, 0.3]) == [0, 1]
end

@testset "imputation" begin
    (; mean, variance) = moments(CLUSTERS, [NaN, 5])
    @test mean ≃ [0.75, 5] && variance ≃ [0.1875, 0]
    # With nothing observed, the mode is 10, and the median is the upper cluster's quantile at 1/3.
    @testset "$query" for (query, query!, guess) in [(impute, impute!, 10 - 0.43073), (mpe, mpe!, 10)]
        incomplete, filled = [missing 0 missing; 9.0 missing missing], [1 0 1; 9 0 guess]
        @test query(CLUSTERS, incomplete) ≃ filled
        @test ismissing(incomplete[1])
        @test query!(CLUSTERS, incomplete) === incomplete ≃ filled
        plain = [NaN 0 NaN; 9 NaN NaN]
        @test query!(CLUSTERS, plain) === plain ≃ filled
    end
end

@testset "samples" begin
    samples = rand(Xoshiro(1), CLUSTERS, 4000)
    @test isapprox(sum(samples[2, :]) / 4000, 7.5; atol = 0.3)
    @test samples == rand(Xoshiro(1), CLUSTERS, 4000) != rand(Xoshiro(2), CLUSTERS, 4000)
    @test rand(Xoshiro(1), CLUSTERS) == samples[:, 1]
    @test all(<(6), rand(CLUSTERS, 50; given = [0, missing]))
    Random.seed!(5)
    @test rand(CLUSTERS) == rand(Random.seed!(5), CLUSTERS) != rand(CLUSTERS)
    @test rand!(Xoshiro(1), BITS, zeros(UInt8, 3, 200)) == rand!(Xoshiro(1), BITS, falses(3, 200)) == SAMPLES
    @test BlockSPN.sample!(BITS, zeros(3, 9), 7)[:, 5:9] == BlockSPN.sample!(BITS, zeros(3, 5), 7; skip = 4)
    @test_throws BlockSPNError rand!(CLUSTERS, zeros(UInt8, 2, 1))
end

@testset "layers" begin
    leaves = layer_log_values(BITS, STATES, 2)
    @test size(leaves) == (4, 2)
    @test exp.(leaves[2, 2]) ≃ [1 .- STATES[2:2, :]; STATES[2:2, :]]
    @test only(layer_log_gradients(CLUSTERS, [1, 11.0], 3)) ≃ log.([0.25, 0.75])
end

@testset "evaluators" begin
    evaluator = Evaluator(BITS; device = :cpu, threads = 1, out_of_domain = :impossible)
    @test startswith(device(evaluator), "cpu")
    @test logpdf(evaluator, STATES) == logpdf(BITS, STATES)
    @test logpdf(evaluator, [0, 7.0, 0]) == -Inf
    @test logpdf(set_out_of_domain!(evaluator, :missing), [0, 7.0, 0]) == logpdf(BITS, [0, NaN, 0])
    @test length(rand(set_model!(evaluator, CLUSTERS))) == 2
    close(evaluator)
    close(evaluator)
    @test_throws "closed" logpdf(evaluator, STATES)
end
