# Runs the Julia examples of the README and the manual, each page's in order and in a module of their own.
# A line that ends in "# true" must give that.

using Test

@testset "the manual's examples" begin
    root = abspath(@__DIR__, "..", "..")
    pages = ["README.md"; "docs/" .* filter(endswith(".md"), readdir(joinpath(root, "docs")))]
    claims = 0
    for page in pages
        blocks = eachmatch(r"^ *```julia\n(.*?)^ *```"ms, read(joinpath(root, page), String))
        code = join(block[1] for block in blocks)
        claims += count("# true\n", code)
        checked = replace(code, r"^(.*?) +# true$"m => s"Main.@test \1")
        cd(mktempdir()) do
            cp(joinpath(root, "tests", "data", "penguins_raw.csv"), "penguins_raw.csv")
            include_string(Module(), checked, page)
        end
    end
    @test claims >= 5
end
