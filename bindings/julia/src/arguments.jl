# Scalars and lists on their way to and from C.

"The constant that a symbol names. `what` is the argument's name."
function code_of(@nospecialize(constants::NamedTuple), @nospecialize(name), what::Symbol)::UInt32
    name isa Symbol && haskey(constants, name) && return constants[name]
    throw(ArgumentError("$what is $(repr(name)), not one of $(join(map(repr, keys(constants)), ", "))"))
end

"The symbol that names a constant."
function name_of(@nospecialize(constants::NamedTuple), code::UInt32)::Symbol
    for name in keys(constants)
        constants[name] == code && return name
    end
    return :unknown
end

function in_range(value::Integer, least::Int, what::Symbol)::UInt32
    least <= value <= typemax(UInt32) && return value
    throw(ArgumentError("$what is $value, not from $least to $(typemax(UInt32))"))
end

c_count(count::Integer, what::Symbol)::UInt32 = in_range(count, 0, what)
c_index(index::Integer, what::Symbol)::UInt32 = in_range(index, 1, what) - one(UInt32)
c_indices(indices, what::Symbol)::Vector{UInt32} = UInt32[c_index(index, what) for index in indices]
julia_index(index::UInt32)::Int = Int(index) + 1

c_doubles(values::AbstractArray{<:Real})::Vector{Float64} = convert(Vector{Float64}, vec(values))

"Calls `f`, which is compiled only if the call is reached. The code for tables takes seconds to compile."
const on_demand = Base.invokelatest

"The value that `call(out)` writes."
function scalar_result(call::Function, ::Type{T})::T where {T}
    out = Ref{T}()
    check(call(out))
    return out[]
end

"The values that `call(out, capacity, needed)` writes."
function list_result(call::Function, ::Type{T})::Vector{T} where {T}
    out = Vector{T}(undef, scalar_result(needed -> call(C_NULL, 0, needed), Csize_t))
    check(call(out, length(out), C_NULL))
    return out
end
