# What a row of the data holds.

"""
    Variable(family::Symbol, num_values::Integer)
    Variable(family::Symbol)

A variable, and the family of its leaves. `:indicator`, `:categorical` and `:binomial` variables take the
values `0:num_values-1`. `:poisson`, `:gaussian` and `:histogram` ones have no `num_values`, and report 0.

A `:histogram` is any number, with whatever distribution the data shows. The first training places its
[`bins`](@ref). Until it has any, its cells count as missing, and its fills and samples are `NaN`.
"""
struct Variable
    family::Symbol
    num_values::Int

    function Variable(family::Symbol, num_values::Integer = 0)
        code_of(C.FAMILY, family, :family)
        if family in (:poisson, :gaussian, :histogram)
            num_values == 0 || throw(ArgumentError("a $family variable has no num_values"))
        else
            in_range(num_values, 1, :num_values)
        end
        return new(family, num_values)
    end
end

Base.show(io::IO, (; family, num_values)::Variable) =
    print(io, "Variable(", repr(family), num_values == 0 ? ")" : ", $num_values)")

c_variables(variables::AbstractVector{Variable})::Vector{C.bspn_variable} =
    [C.bspn_variable(C.FAMILY[family], num_values) for (; family, num_values) in variables]

"The `count` variables that `call(out, count)` writes."
function variables_result(call::Function, count::Integer)::Vector{Variable}
    out = Vector{C.bspn_variable}(undef, count)
    check(call(out, count))
    return [Variable(name_of(C.FAMILY, family), num_values) for (; family, num_values) in out]
end

"""
    infer_variables(data::AbstractMatrix; few_observations::Bool = false) -> Vector{Variable}

A variable for each row of the data: categorical if it holds only small whole numbers from 0, and otherwise a
histogram. A matrix with more rows than columns is most likely the wrong way round, and is refused unless
`few_observations` is true.
"""
function infer_variables(data::AbstractMatrix; few_observations::Bool = false)::Vector{Variable}
    rows, columns = size(data)
    few_observations || rows <= columns || throw(DimensionMismatch(
        "a $rows × $columns matrix is $(counted(rows, "variable")) and $(counted(columns, "observation")), " *
        "since observations are columns. If its rows are the observations, pass permutedims(data); " *
        "otherwise, pass few_observations = true",
    ))
    return variables_result((out, count) -> C.bspn_infer_variables(input(data), out, count), rows)
end
