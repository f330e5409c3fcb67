# The library's tables on their way to Julia's columns, from an Arrow stream of one batch. The library
# makes its arrays anew, so none has an offset.

"Copies of a table's columns, without its gap flags: all, or those that are `wanted`."
function export_columns(table::Table, wanted::Union{Vector{Symbol},Nothing} = nothing)::Columns
    stream, fields, batch = released(C.ArrowArrayStream), released(C.ArrowSchema), released(C.ArrowArray)
    try
        check(C.bspn_table_to_arrow(handle_of(table), stream), in_table_terms)
        (; get_schema, get_next) = stream[]
        status = @ccall $get_schema(stream::Ptr{C.ArrowArrayStream}, fields::Ptr{C.ArrowSchema})::Cint
        status |= @ccall $get_next(stream::Ptr{C.ArrowArrayStream}, batch::Ptr{C.ArrowArray})::Cint
        status == 0 || error("the library's Arrow stream failed")
        columns = Columns()
        for place in 1:fields[].n_children
            field, array = child(fields[].children, place), child(batch[].children, place)
            name = Symbol(unsafe_string(field.name))
            (isnothing(wanted) || name in wanted) && push!(columns, Field(name, read_column(field, array)))
        end
        return columns
    finally
        release(batch), release(fields), release(stream)
    end
end

released(::Type{T}) where {T} = Ref(reinterpret(T, ntuple(_ -> UInt(0), Val(sizeof(T) ÷ sizeof(UInt)))))

function release(item::Base.RefValue{T})::Nothing where {T}
    callback = item[].release
    callback == C_NULL || @ccall $callback(item::Ptr{T})::Cvoid
    return nothing
end

child(children::Ptr{Ptr{T}}, place::Integer) where {T} = unsafe_load(unsafe_load(children, place))
buffer(::Type{T}, array::C.ArrowArray, place::Int) where {T} = Ptr{T}(unsafe_load(array.buffers, place))
bit(bits::Ptr{UInt8}, row::Int)::Bool = isodd(unsafe_load(bits, (row + 7) >> 3) >> ((row - 1) & 7))

"The column of `value(row)`. Its type allows `missing` only if it has gaps."
function gather(value::F, ::Type{T}, array::C.ArrowArray)::Vector where {F,T}
    validity = buffer(UInt8, array, 1)
    array.null_count == 0 && return T[value(row) for row in 1:Int(array.length)]
    return Union{Missing,T}[bit(validity, row) ? value(row) : missing for row in 1:Int(array.length)]
end

"The column of `convert(stored)`, for the values of type `S` in an array's second buffer."
function gather_stored(convert::F, ::Type{S}, ::Type{T}, array::C.ArrowArray)::Vector where {F,S,T}
    stored = buffer(S, array, 2)
    return gather(row -> convert(unsafe_load(stored, row)), T, array)
end

const TICKS_PER_SECOND = Dict('s' => 1, 'm' => 10^3, 'u' => 10^6, 'n' => 10^9)

function read_column(field::C.ArrowSchema, array::C.ArrowArray)::Vector
    format = unsafe_string(field.format)
    if field.dictionary != C_NULL && format == "i"
        # A model that was trained on another language's categorical columns gives these.
        return read_coded(read_column(unsafe_load(field.dictionary), unsafe_load(array.dictionary)), array)
    elseif format in ("u", "U")
        return format == "u" ? read_texts(Int32, array) : read_texts(Int64, array)
    elseif format == "b"
        return gather(Base.Fix1(bit, buffer(UInt8, array, 2)), Bool, array)
    elseif format == "tdD"
        return gather_stored(days -> Date(Dates.UTD(EPOCH_DAY + days)), Int32, Date, array)
    elseif startswith(format, "ts")
        per_second = TICKS_PER_SECOND[format[3]]
        return gather_stored(Int64, DateTime, array) do ticks
            seconds, rest = fldmod(ticks, per_second)
            DateTime(Dates.UTM(EPOCH_MILLISECOND + 1000seconds + (1000rest + per_second ÷ 2) ÷ per_second))
        end
    end
    for (T, listed) in C.ARROW_NUMBERS
        format == listed && return gather_stored(identity, T, T, array)
    end
    error("the library gave a column in Arrow's format $format, which BlockSPN cannot read")
end

read_coded(entries::Vector, array::C.ArrowArray)::Vector =
    gather_stored(code -> entries[code+1], Int32, eltype(entries), array)

function read_texts(::Type{Offset}, array::C.ArrowArray)::Vector where {Offset}
    offsets, bytes = buffer(Offset, array, 2), buffer(UInt8, array, 3)
    return gather(String, array) do row
        start = unsafe_load(offsets, row)
        unsafe_string(bytes + start, unsafe_load(offsets, row + 1) - start)
    end
end
