# Two equally large grades. Ages are uniform from 20 to 29 in grade 0, and from 50 to 59 in grade 1.
staff = stack([grade, 20 + 30 * grade + year] for _ in 1:100 for year in 0:9 for grade in 0:1)
ages_by_grade = fit(Model(infer_variables(staff), staff), staff)

@testset "training places the bins" begin
    @test repr(variables(ages_by_grade)[2]) == "Variable(:histogram)"
    (; edges, step) = bins(ages_by_grade, 2)
    @test (first(edges), last(edges), step) == (19.5, 59.5, 1)

    untrained = Model([Variable(:histogram)])
    @test bins(untrained, 1) == (; edges = [], step = nothing)
    @test isnan(only(impute(untrained, [missing])))
    uneven = bins(fit(untrained, randn(Xoshiro(1), 1, 200)), 1)
    @test isnothing(uneven.step) && first(uneven.edges) < -1 && last(uneven.edges) > 1
end

@testset "whole numbers stay whole" begin
    @test isapprox(exp(logpdf(ages_by_grade, [missing, 25])), 0.05; atol = 0.01)
    @test quantiles(ages_by_grade, [0 1; missing missing], 2, [0.05, 0.95]) == [20 50; 29 59]
    @test impute!(ages_by_grade, [1, missing]) in ([1, 54], [1, 55])
    ages = rand!(Xoshiro(1), ages_by_grade, zeros(Int32, 2, 1000))[2, :]
    @test count(in([20:29; 50:59]), ages) > 980
end

@testset "anomaly scores find the observation and its cell" begin
    (; observations, cells) = anomaly_scores(ages_by_grade, [1 1 0; 55 550 missing])
    @test argmax(observations) == 2
    @test cells[2, 2] > max(cells[1, 2], cells[2, 1]) && isnan(cells[2, 3])
    alone = anomaly_scores(ages_by_grade, [1, 550])
    @test alone.observations ≃ observations[2] && alone.cells ≃ cells[:, 2]
    @test anomaly_scores(ages_by_grade, zeros(2, 0)) == (; observations = [], cells = zeros(2, 0))
end
