# Runs the examples of docs/julia.md in order. A line that ends in "# true" must give that.

using Test

@testset "the manual's examples" begin
    manual = read(joinpath(@__DIR__, "..", "..", "docs", "julia.md"), String)
    code = join(found[1] for found in eachmatch(r"^```julia\n(.*?)^```"ms, manual))
    @test count("# true\n", code) >= 5
    checked = replace(code, r"^(.*?) +# true$"m => s"Main.@test \1")
    cd(() -> include_string(Module(), checked, "docs/julia.md"), mktempdir())
end
