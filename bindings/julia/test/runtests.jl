using BlockSPN
using Dates, Random, Serialization, Test

include("support.jl")

@testset "BlockSPN" begin
    @testset "$name" for name in [
        "builder", "arrays", "queries", "histograms", "errors", "files", "training", "workers", "threads",
        "tables", "named_queries", "quality",
    ]
        include("$name.jl")
    end
end
