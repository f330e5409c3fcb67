# Holds the binding's functions, structs and constants to blockspn.h.

using BlockSPN, Test
using BlockSPN: C

const INCLUDE = joinpath(@__DIR__, "..", "..", "include")
const HEADER = replace(read(joinpath(INCLUDE, "blockspn.h"), String), r"//.*" => "")

const C_TYPES = Dict(
    "void" => Cvoid, "char" => UInt8, "float" => Float32, "double" => Float64, "uint8_t" => UInt8,
    "uint32_t" => UInt32, "uint64_t" => UInt64, "int64_t" => Int64, "size_t" => Csize_t,
    "ptrdiff_t" => Cptrdiff_t, "bspn_progress_fn" => Ptr{Cvoid}, "bspn_allreduce_fn" => Ptr{Cvoid},
)

"The name and Julia type in a declaration such as `const double *values`."
function parse_declaration(text::AbstractString)::Pair{Symbol,DataType}
    plain = replace(text, "struct " => "", "*const " => "*")
    is_const, base, stars, name = match(r"^\s*(const )?(\w+) (\**)(\w+)\s*$", plain)
    # The one `text` comes with its length, and needs no NUL.
    if !isnothing(is_const) && base == "char" && name != "text"
        return Symbol(name) => (stars == "*" ? Cstring : Ptr{Cstring})
    end
    type = get(() -> getglobal(C, Symbol(base)), C_TYPES, base)
    return Symbol(name) => foldl((pointee, _) -> Ptr{pointee}, stars; init = type)
end

@testset "every function is declared with the header's types, and called" begin
    folder = joinpath(pkgdir(BlockSPN), "src")
    paths = [joinpath(within, file) for (within, _, files) in walkdir(folder) for file in files]
    source = join(read(path, String) for path in paths)
    called = Set(Symbol(found[1]) for found in eachmatch(r"\bC\.(bspn_\w+)", source))
    prototypes = collect(eachmatch(r"^((?:const )?\w+ \**bspn_\w+)\((.*?)\);"ms, HEADER))
    # No function escapes the pattern.
    @test length(prototypes) == count(r"\bbspn_\w+\(", HEADER) == length(C.DECLARATIONS)
    @testset "$head" for (head, list) in prototypes
        name, result = parse_declaration(head)
        arguments = list == "void" ? [] : [last(parse_declaration(text)) for text in split(list, ',')]
        @test C.DECLARATIONS[name].result == result
        @test C.DECLARATIONS[name].arguments == arguments
        @test name in called
    end
end

"What the C compiler must find true."
const CLAIMS = String[]

@testset "every struct has the header's fields" begin
    structs = collect(eachmatch(r"typedef struct \{(.*?)\} (\w+);"s, HEADER))
    @test length(structs) == count('{', HEADER) - count("extern \"C\" {", HEADER)
    @testset "$name" for (body, name) in structs
        type = getglobal(C, Symbol(name))
        @test map(parse_declaration, split(body, ';')[1:end-1]) ==
              [fieldname(type, index) => fieldtype(type, index) for index in 1:fieldcount(type)]
        push!(CLAIMS, "sizeof($name) == $(sizeof(type))")
        for index in 1:fieldcount(type)
            field = fieldname(type, index)
            push!(CLAIMS, "offsetof($name, $field) == $(fieldoffset(type, index))")
            push!(CLAIMS, "sizeof((($name *)0)->$field) == $(sizeof(fieldtype(type, index)))")
        end
    end
end

@testset "every constant is there" begin
    constants = String[]
    for group in names(C; all = true)
        members = getglobal(C, group)
        members isa NamedTuple || continue
        prefix = group in (:ELEMENT, :FAMILY, :STATE) ? "BSPN_" : "BSPN_$(group)_"
        for name in keys(members)
            push!(constants, prefix * uppercase(string(name)))
            push!(CLAIMS, "$(constants[end]) == $(members[name])")
        end
    end
    @test isempty(symdiff(constants, [found[1] for found in eachmatch(r"#define (BSPN_\w+)", HEADER)]))
end

@testset "the C compiler agrees on sizes, offsets and values" begin
    program = "#include <blockspn.h>\n" * join("_Static_assert($claim, \"$claim\");\n" for claim in CLAIMS)
    compiler = `$(get(ENV, "CC", "cc")) -std=c11 -fsyntax-only -I$INCLUDE -x c -`
    @test success(pipeline(compiler; stdin = IOBuffer(program), stderr))
end
