# Matrix products in log space.

"""
    log_matmul(a::AbstractArray, b::AbstractArray; threads = nothing) -> Array{Float32}

`log.(exp.(a) * exp.(b))` in single precision, without underflow however far apart the entries lie. The
arguments are matrices, or equally many of them along a third dimension.
"""
function log_matmul(
    a::AbstractArray{<:Real,N}, b::AbstractArray{<:Real,N}; threads::Union{Integer,Nothing} = nothing,
)::Array{Float32,N} where {N}
    N in (2, 3) && size(a, 2) == size(b, 1) && size(a, 3) == size(b, 3) ||
        throw(DimensionMismatch("arrays of sizes $(size(a)) and $(size(b)) do not multiply"))
    m, k, n, batch = size(a, 1), size(a, 2), size(b, 2), size(a, 3)
    out = Array{Float32}(undef, m, n, size(a)[3:end]...)
    # Seen row after row, each matrix is its transpose, and (a * b)' is b' * a'.
    flags = (is_transposed(b) ? C.TRANSPOSE.a : 0) | (is_transposed(a) ? C.TRANSPOSE.b : 0)
    num_threads = isnothing(threads) ? 0 : in_range(threads, 1, :threads)
    try
        check(C.bspn_log_matmul(stored(b), stored(a), out, batch, n, k, m, flags, num_threads))
    catch error
        error isa BlockSPNError && error.code == :data ? throw(blame_operand(error)) : rethrow()
    end
    return out
end

is_transposed(array::AbstractArray)::Bool = array isa Union{Adjoint,Transpose}

"The array's cells as dense singles, in place if they are that."
function stored(operand::AbstractArray{<:Real})
    array = is_transposed(operand) ? parent(operand) : operand
    is_dense = array isa StridedArray{Float32} && strides(array) == Base.front(cumprod((1, size(array)...)))
    return is_dense ? array : Array{Float32}(array)
end

"Undoes the swap of the operands in an error about a cell."
function blame_operand(error::BlockSPNError)::BlockSPNError
    message = replace(
        error.message,
        "of a:" => "of b:",
        "of b:" => "of a:",
        r"observation \d+, variable \d+" => "row $(error.variable), column $(error.observation)",
    )
    return BlockSPNError(error.code, message, nothing, nothing)
end
