# Arrays as the library's matrices. Julia's columns are its rows, so the layouts agree.

"Observations in columns, or a single one in a vector."
const Data = AbstractVecOrMat

"The element types that the library reads in place."
const Cell = Union{Float32,Float64,UInt8,Int32,Int64,Bool}

element_code(::Type{Float32}) = C.ELEMENT.f32
element_code(::Type{Float64}) = C.ELEMENT.f64
element_code(::Union{Type{UInt8},Type{Bool}}) = C.ELEMENT.u8
element_code(::Type{Int32}) = C.ELEMENT.i32
element_code(::Type{Int64}) = C.ELEMENT.i64

is_strided(array::AbstractArray)::Bool = array isa StridedArray
is_strided(array::Union{Adjoint,Transpose,PermutedDimsArray})::Bool = is_strided(parent(array))
is_strided(array::SubArray)::Bool =
    parentindices(array) isa Tuple{Vararg{Union{Int,AbstractRange{Int}}}} && is_strided(parent(array))

is_readable(array::Data)::Bool = isconcretetype(eltype(array)) && eltype(array) <: Cell && is_strided(array)
# The library could put any byte in a Bool.
is_writable(array::Data)::Bool = is_readable(array) && eltype(array) != Bool

"A `bspn_matrix` or `bspn_matrix_mut`, with the array that it points into."
struct Described{M}
    matrix::Base.RefValue{M}
    array::Any
end

Base.unsafe_convert(::Type{Ptr{M}}, (; matrix)::Described{M}) where {M} = Base.unsafe_convert(Ptr{M}, matrix)

describe_dense(::Type{C.bspn_matrix}, layout...) = C.bspn_row_major(layout...)
describe_dense(::Type{C.bspn_matrix_mut}, layout...) = C.bspn_row_major_mut(layout...)

@inline function describe(::Type{M}, array::Data)::Described{M} where {M}
    start, type = pointer(array), element_code(eltype(array))
    variables, observations = size(array, 1), size(array, 2)
    array isa Array && return Described(Ref(describe_dense(M, start, type, observations, variables)), array)
    steps = (strides(array)..., 0)
    return Described(Ref(M(start, type, 0, observations, variables, steps[2], steps[1])), array)
end

"A copy that the library can read, with NaN for `missing`."
function readable_copy(data::Data)::Array
    T = nonmissingtype(eltype(data))
    Stored = isconcretetype(T) && T <: Cell && (T == eltype(data) || T == Float32) ? T : Float64
    copy = Array{Stored}(undef, size(data))
    for (index, cell) in enumerate(data)
        copy[index] = ismissing(cell) ? NaN : cell
    end
    return copy
end

readable_copy(::AbstractVector{<:NamedTuple}) =
    throw(ArgumentError("a vector of records must first become a Table, which needs Tables.jl to be loaded"))

"Describes data for reading, in place where its type allows."
@inline input(data::Data)::Described{C.bspn_matrix} =
    describe(C.bspn_matrix, is_readable(data) ? data : readable_copy(data))
input(::Nothing)::Ptr{C.bspn_matrix} = C_NULL

@inline output(array::Data)::Described{C.bspn_matrix_mut} = describe(C.bspn_matrix_mut, array)

"Calls `fill(array)` on `out`, or on a stand-in if the library cannot write to it, and returns `out`."
@inline function filling(fill::Function, out::Data)
    array = is_writable(out) ? out : Array{Float64}(undef, size(out))
    fill(array)
    return array === out ? out : copyto!(out, array)
end

"Room for `count` results per observation, in a vector if the data is one."
results_for(data::Data, count::Int = size(data, 1))::Array{Float64} =
    Array{Float64}(undef, count, Base.tail(size(data))...)

"The observations' weights as the library takes them. It cannot check their number."
function weights_for(data::Data, weights::AbstractVector{<:Real})::Vector{Float64}
    length(weights) == size(data, 2) && return c_doubles(weights)
    throw(DimensionMismatch("weights has $(length(weights)) entries for $(size(data, 2)) observations"))
end
weights_for(::Data, ::Nothing)::Ptr{Float64} = C_NULL
