# The names, kinds and labels of columns.

const Name = Union{Symbol,AbstractString}

"A column or a variable, by its number or its name."
const Key = Union{Integer,Name}

"""
    Column(name, kind::Symbol, labels = String[]; time_zone = nothing)

One column of a [`Schema`](@ref). Its `kind` says what its cells in a matrix stand for:

| `kind` | Cell |
|:--|:--|
| `:number` | The number |
| `:label` | The label's place in `labels`, from 0. One past the last is any other label, `"(other)"` |
| `:boolean` | 0 or 1, which its two `labels` spell |
| `:date` | Days since 1970 |
| `:timestamp` | Seconds since 1970, in UTC |
| `:gap_flag` | 1 where column `NAME` is missing, in a column named `NAME IS NULL` |
"""
struct Column
    name::Symbol
    kind::Symbol
    labels::Vector{String}
    time_zone::Union{String,Nothing}
end

Column(name::Name, kind::Symbol, labels::AbstractVector = String[]; time_zone = nothing) =
    Column(Symbol(name), kind, string.(labels), time_zone)

parts(column::Column)::Tuple = (column.name, column.kind, column.labels, column.time_zone)
Base.:(==)(a::Column, b::Column)::Bool = parts(a) == parts(b)
Base.hash(column::Column, seed::UInt)::UInt = hash(parts(column), seed)

function Base.show(io::IO, (; name, kind, labels, time_zone)::Column)
    print(io, "Column(", Base.isidentifier(name) ? repr(name) : repr(String(name)), ", ", repr(kind))
    isempty(labels) || print(io, ", ", repr(labels; context = io))
    print(io, isnothing(time_zone) ? ")" : "; time_zone = $(repr(time_zone)))")
end

"""
    Schema(columns::AbstractVector{Column})

A vector of [`Column`](@ref)s that never changes, and that names index too. [`schema`](@ref) gives a model's
or a table's.
"""
struct Schema <: AbstractVector{Column}
    address::Ptr{C.bspn_schema}
    "The schema, table or model whose handle keeps `address` valid."
    owner::Handle
    # What each record needs is kept here. Labels are not, since a column of ids has one for each row.
    names::Vector{Symbol}
    kinds::Vector{Symbol}
    has_zone::Vector{Bool}
    places::Dict{Symbol,Int}
    "The place of each column's gap flag, or 0."
    flags::Vector{Int}
end

Base.unsafe_convert(::Type{Ptr{C.bspn_schema}}, schema::Schema) = schema.address

c_column(schema::Union{Schema,Ptr{C.bspn_schema}}, place::Int)::C.bspn_column =
    scalar_result(out -> C.bspn_schema_column(schema, place - 1, out), C.bspn_column)

function Schema(address::Ptr{C.bspn_schema}, @nospecialize(owner::Handle))
    names, kinds, has_zone, places = Symbol[], Symbol[], Bool[], Dict{Symbol,Int}()
    GC.@preserve owner for place in 1:Int(C.bspn_schema_num_columns(address))
        column = c_column(address, place)
        push!(names, Symbol(unsafe_string(column.name)))
        push!(kinds, name_of(C.COLUMN, column.kind))
        push!(has_zone, column.time_zone != C_NULL)
        places[names[place]] = place
    end
    flags = zeros(Int, length(names))
    for place in eachindex(names)
        kinds[place] == :gap_flag || continue
        flags[places[Symbol(chopsuffix(String(names[place]), " IS NULL"))]] = place
    end
    return Schema(address, owner, names, kinds, has_zone, places, flags)
end

"The caller keeps the text alive."
c_text(text::Union{String,Symbol})::Cstring = Base.unsafe_convert(Cstring, text)
c_text(::Nothing)::Cstring = C_NULL

function Schema(columns::AbstractVector{Column})
    listed = collect(columns)
    labels = [map(c_text, column.labels) for column in listed]
    handle = GC.@preserve listed labels begin
        described = map(listed, labels) do (; name, kind, time_zone), own
            code = code_of(C.COLUMN, kind, :kind)
            C.bspn_column(c_text(name), code, length(own), pointer(own), c_text(time_zone))
        end
        new_handle(out -> C.bspn_schema_new(described, length(described), out), C.bspn_schema, in_table_terms)
    end
    return Schema(handle.pointer, handle)
end

function place_of(schema::Schema, name::Name)::Int
    return get(schema.places, Symbol(name)) do
        # The library knows why a model lacks a column.
        julia_index(scalar_result(out -> C.bspn_schema_find(schema, String(name), out), UInt32))
    end
end
place_of(schema::Schema, place::Integer)::Int = (checkbounds(schema, place); place)

"The names of the columns that data has: all but the gap flags."
data_names(schema::Schema)::Vector{Symbol} =
    Symbol[name for (name, kind) in zip(schema.names, schema.kinds) if kind != :gap_flag]

Base.size(schema::Schema)::Tuple{Int} = size(schema.names)
Base.getindex(schema::Schema, name::Name)::Column = schema[place_of(schema, name)]

function Base.getindex(schema::Schema, place::Int)::Column
    checkbounds(schema, place)
    GC.@preserve schema begin
        column = c_column(schema, place)
        labels = String[unsafe_string(unsafe_load(column.labels, code)) for code in 1:column.num_labels]
        time_zone = schema.has_zone[place] ? unsafe_string(column.time_zone) : nothing
    end
    return Column(schema.names[place], schema.kinds[place], labels, time_zone)
end

Base.deepcopy_internal(schema::Schema, ::IdDict) = schema
