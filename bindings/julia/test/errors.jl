@testset "a bad cell is named from 1, and its value is not changed" begin
    data = copy(STATES)
    data[3, 5] = 7
    error = thrown(() -> logpdf(BITS, data))
    @test (error.code, error.observation, error.variable) == (:data, 5, 3)
    @test error.message == "observation 5, variable 3: 7.0 is not a whole number from 0 to 1"
    @test sprint(showerror, error) == "BlockSPNError (data): $(error.message)"
    @test_throws "8 rows (observations are columns) but the model has 3" logpdf(BITS, permutedims(STATES))
    @test_throws "observation 8: weights holds -1" fit(BITS, STATES; weights = [ones(7); -1])
    @test_throws "observation 1, row 2" log_interval(CLUSTERS, zeros(2), ones(2); value_weights = [1.0, -1])
end

@testset "variables, layers and blocks are named from 1" begin
    @test_throws "variable 4 does not exist: there are 3" posterior(BITS, STATES, 4)
    @test_throws "variable 2 is Gaussian" posterior(CLUSTERS, zeros(2, 1), 2)
    @test_throws "variable 2 is Gaussian, and only a histogram" bins(CLUSTERS, 2)
    @test_throws "levels[2] is 95.0, not a number from 0 to 1" quantiles(CLUSTERS, zeros(2), 2, [0.05, 95])
    @test_throws "variable is 0, not from 1" posterior(BITS, STATES, 0)
    @test_throws "layer 8 does not exist: the model has 7" parameters(BITS, 8)
    @test_throws "layer 1 (leaves) is a [3, 1] grid and has no block [4, 1]" block_width(BITS, 1, 4, 1)
    @test_throws "block 1: value 2 is -1" with_parameters(CLUSTERS, 4, [1, -1])

    builder = Builder(fill(Variable(:indicator, 2), 3))
    leaves = add_leaves!(builder, [1])
    @test_throws "lacks variables 2, 3" Model(builder, add_root_sum!(builder, leaves))
    @test_throws "share variable 1" Model(builder, add_root_sum!(builder, add_product!(builder, [1, 1])))
    @test_throws "variable 4 does not exist" add_leaves!(builder, [4])
    @test_throws "entry 2 of permutations must list 1 to 3 once each, but has 4" add_decompositions!(
        builder, add_leaves!(builder), [[1, 2, 3], [1, 2, 4]],
    )
    @test_throws DimensionMismatch add_decompositions!(builder, leaves, [[1], [1, 2]])
end

@testset "bad options are named" begin
    @test_throws "numiter is not one of the options" fit(BITS, STATES; numiter = 1)
    @test_throws "method is :soft, not one of :em" fit(BITS, STATES; method = :soft)
    @test_throws "num_iter is 0, not a positive" fit(BITS, STATES; num_iter = 0)
    @test_throws "step_size is 2.0" fit(BITS, STATES; step_size = 2)
    @test_throws "weights has 2 entries for 8" fit(BITS, STATES; weights = ones(2))
    @test_throws "family is :normal" Variable(:normal)
    @test_throws "a histogram variable has no num_values" Variable(:histogram, 10)
    @test_throws "num_values is 0" Variable(:categorical)
end

@testset "a path is quoted as it is" begin
    error = thrown(() -> load_model(joinpath(mktempdir(), "layer 1")))
    @test error.code == :io && contains(error.message, "layer 1")
end

@testset "only a library of a compatible version is used" begin
    @test BlockSPN.library_version() == pkgversion(BlockSPN)
    @test BlockSPN.is_compatible(v"0.1.5", v"0.1.0") && !BlockSPN.is_compatible(v"0.2.0", v"0.1.0")
end
