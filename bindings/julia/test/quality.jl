@testset "no method is ambiguous, and every public name has a docstring" begin
    @test isempty(detect_ambiguities(BlockSPN; recursive = true))
    @test isempty(detect_unbound_args(BlockSPN; recursive = true))
    @test isempty(Docs.undocumented_names(BlockSPN))
end

@testset "results have known types" begin
    observation = STATES[:, 1]
    @test @inferred(logpdf(BITS, observation)) isa Float64
    @test @inferred(logpdf(BITS, STATES)) isa Vector{Float64}
    @test @inferred(posterior(BITS, observation, 1)) isa Vector{Float64}
    @test @inferred(impute(BITS, [1 0; missing 0; 1 1])) isa Matrix{Float64}
    @test @inferred(mpe(BITS, observation)) isa Vector{Float64}
    @test @inferred(quantiles(BITS, STATES, 1, [0.5])) isa Matrix{Float64}
    @test @inferred(log_interval(BITS, observation, observation; given = observation)) isa Float64
    @test @inferred(anomaly_scores(BITS, observation)).observations isa Float64
    @test @inferred(moments(BITS, STATES)).mean isa Matrix{Float64}
    @test @inferred(layer_log_values(BITS, STATES, 1)) isa Matrix{Matrix{Float64}}
end

@testset "scoring allocates nothing" begin
    bytes(observation) = @allocated logpdf(BITS, observation)
    bytes(out, data) = @allocated logpdf!(out, BITS, data)
    least(arguments...) = min(bytes(arguments...), bytes(arguments...))
    @test least(STATES[:, 1]) == least(view(STATES, :, 1)) == least(zeros(8), STATES) == 0
end
