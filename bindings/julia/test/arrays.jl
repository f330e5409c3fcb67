expected = logpdf(BITS, STATES)

@testset "plain arrays and their views are read in place" begin
    padded = zeros(6, 16)
    padded[1:2:5, 16:-2:2] = STATES
    rows = permutedims(STATES)
    for data in Any[
        (Array{T}(STATES) for T in [Float32, UInt8, Int32, Int64, Bool])...,
        view(padded, 1:2:5, 16:-2:2), rows', view(rows', :, 1:8), PermutedDimsArray(rows, (2, 1)),
    ]
        @test BlockSPN.input(data).array === data
        @test logpdf(BITS, data) == expected
    end
    @test logpdf(BITS, view(rows, 2, :)) ≃ expected[2]
end

@testset "other arrays are converted" begin
    for data in Any[BitMatrix(STATES), Array{Int16}(STATES), Array{Any}(STATES), view(STATES, [1, 2, 3], :)]
        @test logpdf(BITS, data) == expected
    end
end

@testset "missing and NaN marginalise" begin
    marginal = log(exp(expected[2]) + exp(expected[4]))
    @test logpdf(BITS, [1, missing, 0]) ≃ logpdf(BITS, [1, NaN, 0]) ≃ marginal
    @test logpdf(BITS, [missing, missing, missing]) ≃ 0
end

@testset "results go where they are asked to" begin
    @test logpdf!(zeros(8), BITS, STATES) == expected
    out = zeros(16)
    logpdf!(view(out, 1:2:16), BITS, STATES)
    @test out == vec([expected zeros(8)]')
    @test_throws DimensionMismatch logpdf!(zeros(7), BITS, STATES)
    @test logpdf(BITS, zeros(3, 0)) == []
end

@testset "log_matmul" begin
    a, b = randn(Xoshiro(1), Float32, 2, 3), randn(Xoshiro(2), Float32, 3, 4)
    product = log.(exp.(a) * exp.(b))
    @test log_matmul(a, b) ≃ log_matmul(permutedims(a)', b) ≃ log_matmul(a, permutedims(b)') ≃ product
    @test log_matmul([a;;; a .+ 1], [b;;; b]; threads = 1) ≃ [product;;; product .+ 1]
    @test only(log_matmul([0 -200], [-200; 0;;])) ≃ -200 + log(2)
    @test_throws DimensionMismatch log_matmul(a, a)
    a[2, 3] = NaN
    @test_throws "matrix 1 of a: row 2, column 3" log_matmul(a, b)
end
