# Julia's columns on their way to the library, as an Arrow stream of one batch.

const EPOCH_DAY = Dates.value(Date(1970))
const EPOCH_MILLISECOND = Dates.value(DateTime(1970))

"Values that are labels, by their text."
const Label = Union{AbstractString,Symbol,AbstractChar,Enum}

"Everything that a stream points into. The library is done with it when its call returns."
const Roots = Vector{Any}

rooted(roots::Roots, @nospecialize(array::Vector))::Ptr{Cvoid} = (push!(roots, array); pointer(array))

"""
The `Table` of some columns, conformed to `target` unless that is NULL. A `DateTime` has no time zone, so it
is sent as UTC where `schema`'s column has one.
"""
function import_columns(columns::Columns, schema::Union{Schema,Nothing}, target::Union{Schema,Ptr})::Table
    roots, fields, arrays = Roots(), C.ArrowSchema[], C.ArrowArray[]
    for (name, column) in columns
        check_length(name, column, first(columns))
        place = isnothing(schema) ? 0 : get(schema.places, name, 0)
        format, buffers = arrow_buffers(name, column, place > 0 && schema.has_zone[place])
        push!(fields, arrow_field(roots, format, name))
        push!(arrays, arrow_array(roots, length(column)::Int, buffers))
    end
    return import_batch(roots, fields, arrays, target)
end

function check_length(name::Symbol, @nospecialize(column), (first_name, first_column)::Field)::Nothing
    column isa AbstractVector || throw(ArgumentError(
        "column \"$name\" is a $(typeof(column)), not a vector; a table has only vectors, and a record none",
    ))
    length(column) == length(first_column) && return nothing
    throw(DimensionMismatch(
        "column \"$name\" has $(length(column)) rows, but \"$first_name\" has $(length(first_column))",
    ))
end

"A column's format string and buffers."
function arrow_buffers(
    name::Symbol, @nospecialize(column::AbstractVector), is_utc::Bool,
)::Tuple{String,Vector{Any}}
    T = nonmissingtype(eltype(column))
    if !isconcretetype(T) && !(T <: Label)
        T = mapreduce(typeof, promote_type, skipmissing(column); init = Union{})
    end
    T == Union{} && return "n", []
    validity = Missing <: eltype(column) ? bitmap(!ismissing, column) : nothing
    T <: Label && return "U", Any[validity, text_buffers(column)...]
    T == Bool && return "b", Any[validity, bitmap(isequal(true), column)]
    T == Date && return "tdD", Any[validity, numbers(day -> Dates.value(day) - EPOCH_DAY, Int32, column)]
    if T == DateTime
        ticks = numbers(time -> Dates.value(time) - EPOCH_MILLISECOND, Int64, column)
        return is_utc ? "tsm:UTC" : "tsm:", Any[validity, ticks]
    end
    T <: Real || throw(ArgumentError(
        "column \"$name\" holds $T, not numbers, booleans, strings, Dates or DateTimes; convert or drop it",
    ))
    listed = findfirst(entry -> first(entry) == T, C.ARROW_NUMBERS)
    # Wider integers would be rounded as floats, so they must fit an Int64.
    Stored = isnothing(listed) ? (T <: Integer ? Int64 : Float64) : T
    format = last(C.ARROW_NUMBERS[findfirst(entry -> first(entry) == Stored, C.ARROW_NUMBERS)])
    return format, Any[validity, column isa Vector{Stored} ? column : numbers(identity, Stored, column)]
end

function bitmap(is_set::F, column::AbstractVector)::Vector{UInt8} where {F}
    bytes = zeros(UInt8, cld(length(column), 8))
    for (row, value) in enumerate(column)
        @inbounds bytes[(row+7)>>3] |= UInt8(is_set(value)) << ((row - 1) & 7)
    end
    return bytes
end

function numbers(number::F, ::Type{T}, column::AbstractVector)::Vector{T} where {F,T}
    out = Vector{T}(undef, length(column))
    for (row, value) in enumerate(column)
        @inbounds out[row] = ismissing(value) ? zero(T) : number(value)
    end
    return out
end

"A value's text, in UTF-8."
text_of(value::Union{String,SubString{String}}) = value
text_of(value)::String = string(value)

function text_buffers(column::AbstractVector)::Tuple{Vector{Int64},Vector{UInt8}}
    offsets, bytes, used = zeros(Int64, length(column) + 1), UInt8[], 0
    for (row, value) in enumerate(column)
        if !ismissing(value)
            text = text_of(value)
            size = ncodeunits(text)
            used + size > length(bytes) && resize!(bytes, 2 * (used + size))
            GC.@preserve text bytes unsafe_copyto!(pointer(bytes) + used, pointer(text), size)
            used += size
        end
        offsets[row+1] = used
    end
    return offsets, bytes
end

"Arrow's structs count as released once `release` is NULL. Their memory is the garbage collector's."
function mark_released(item::Ptr{T})::Nothing where {T}
    unsafe_store!(Ptr{Ptr{Cvoid}}(item + fieldoffset(T, Base.fieldindex(T, :release))), C_NULL)
    return nothing
end

"The address of a C array of pointers to `items`."
function pointers_to(roots::Roots, items::Vector{T})::Ptr{Cvoid} where {T}
    start = rooted(roots, items)
    return rooted(roots, Ptr{Cvoid}[start + (place - 1) * sizeof(T) for place in eachindex(items)])
end

function arrow_field(
    roots::Roots, format::String, name::Symbol, children::Vector{C.ArrowSchema} = C.ArrowSchema[],
)::C.ArrowSchema
    push!(roots, format)
    return C.ArrowSchema(
        c_text(format), c_text(name), C_NULL, C.ARROW_FLAG_NULLABLE, length(children),
        pointers_to(roots, children), C_NULL, @cfunction(mark_released, Cvoid, (Ptr{C.ArrowSchema},)), C_NULL,
    )
end

function arrow_array(
    roots::Roots, rows::Int, buffers::Vector{Any}, children::Vector{C.ArrowArray} = C.ArrowArray[],
)::C.ArrowArray
    addresses = Ptr{Cvoid}[isnothing(buffer) ? C_NULL : rooted(roots, buffer) for buffer in buffers]
    # -1 leaves the count to the reader.
    null_count = isempty(buffers) ? rows : isnothing(buffers[1]) ? 0 : -1
    return C.ArrowArray(
        rows, null_count, 0, length(addresses), length(children), rooted(roots, addresses),
        pointers_to(roots, children), C_NULL, @cfunction(mark_released, Cvoid, (Ptr{C.ArrowArray},)), C_NULL,
    )
end

"What a stream's `private_data` points to."
const Batch = Tuple{C.ArrowSchema,C.ArrowArray}

function give_schema(stream::Ptr{C.ArrowArrayStream}, out::Ptr{C.ArrowSchema})::Cint
    unsafe_store!(out, unsafe_load(Ptr{C.ArrowSchema}(unsafe_load(stream).private_data)))
    return 0
end

# The second call gives a released array, which ends the stream.
function give_batch(stream::Ptr{C.ArrowArrayStream}, out::Ptr{C.ArrowArray})::Cint
    array = Ptr{C.ArrowArray}(unsafe_load(stream).private_data + fieldoffset(Batch, 2))
    unsafe_store!(out, unsafe_load(array))
    mark_released(array)
    return 0
end

give_no_error(::Ptr{C.ArrowArrayStream})::Ptr{UInt8} = C_NULL

function import_batch(
    roots::Roots, fields::Vector{C.ArrowSchema}, arrays::Vector{C.ArrowArray}, target::Union{Schema,Ptr},
)::Table
    rows = isempty(arrays) ? 0 : Int(first(arrays).length)
    field, array = arrow_field(roots, "+s", Symbol(), fields), arrow_array(roots, rows, Any[nothing], arrays)
    stream = Ref(C.ArrowArrayStream(
        @cfunction(give_schema, Cint, (Ptr{C.ArrowArrayStream}, Ptr{C.ArrowSchema})),
        @cfunction(give_batch, Cint, (Ptr{C.ArrowArrayStream}, Ptr{C.ArrowArray})),
        @cfunction(give_no_error, Ptr{UInt8}, (Ptr{C.ArrowArrayStream},)),
        @cfunction(mark_released, Cvoid, (Ptr{C.ArrowArrayStream},)),
        rooted(roots, Batch[(field, array)]),
    ))
    return GC.@preserve roots new_table(out -> C.bspn_table_from_arrow(stream, target, out))
end
