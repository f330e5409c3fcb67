# The library's own table.

"""
    Table(columns)
    Table(columns, schema::Schema)
    Table(cells::AbstractMatrix, schema::Schema)

A table that the library holds, and that never changes. It keeps what a named tuple cannot: gap flags, the
kinds that [`select_columns`](@ref) chose, time zones, fractions of a millisecond, and spellings such as `Yes`
and `\$5`. `columns` is a named tuple of vectors, a `Table`, or any table of Tables.jl. With a `schema`, it
has that schema's columns and labels.

| Call | Gives |
|:--|:--|
| `table.age`, `table."Body Mass (g)"` | A column, which is read-only |
| `table[row, :]` | A record: a named tuple of values |
| `table[rows, :]` | A `Table` |
| `size(table)` | The numbers of rows and of columns, without gap flags |
| `NamedTuple(table)` | A copy of the columns |
"""
mutable struct Table
    const handle::Handle{C.bspn_table}
    const schema::Schema
    const rows::Int
    "The columns that were asked for, so that `table.age[row]` in a loop converts them once."
    const columns::Dict{Symbol,AbstractVector}
end

# Properties are the columns, so fields are reached through these.
handle_of(table::Table)::Handle{C.bspn_table} = getfield(table, :handle)
schema(table::Table)::Schema = getfield(table, :schema)
num_rows(table::Table)::Int = getfield(table, :rows)

"The table that `create(out)` makes."
function new_table(@nospecialize(create::Function), @nospecialize(reword::Function = in_table_terms))::Table
    handle = new_handle(create, C.bspn_table, reword)
    (; rows, cols) = C.bspn_table_cells(handle)
    note_allocation(sizeof(Float64) * Int(rows * cols))
    return Table(handle, Schema(C.bspn_table_schema(handle), handle), rows, Dict{Symbol,AbstractVector}())
end

Table(table::Table) = table
Table(@nospecialize(table)) = import_columns(columns_of(table), nothing, C_NULL)

Table(table::Table, schema::Schema) = new_table(out -> C.bspn_table_conform(handle_of(table), schema, out))
Table(cells::AbstractMatrix, schema::Schema) = new_table(out -> C.bspn_table_new(schema, input(cells), out))
Table(@nospecialize(table), schema::Schema) =
    import_columns(needed(columns_of(table), schema), schema, schema)

"A name with its column or value. `name => value` would make a type for each, which is slow."
const Field = Pair{Symbol,Any}

"Named columns in a form that is not compiled anew for each table."
const Columns = Vector{Field}

# The extension for Tables.jl defines these.
function foreign_columns end
function foreign_table end

function columns_of(@nospecialize(table))::Columns
    table isa Table && return export_columns(table)
    table isa NamedTuple && return fields_of(table)
    columns = applicable(foreign_columns, table) ? foreign_columns(table) : nothing
    isnothing(columns) || return columns
    throw(ArgumentError("a $(typeof(table)) is not a named tuple of columns or a table of Tables.jl"))
end

"As `keys`, which is slow on a type that the compiler does not know."
names_of(@nospecialize(tuple::NamedTuple)) = typeof(tuple).parameters[1]::Tuple{Vararg{Symbol}}

function fields_of(@nospecialize(tuple::NamedTuple))::Columns
    names = names_of(tuple)
    fields = Columns(undef, nfields(tuple))
    for place in eachindex(fields)
        fields[place] = Field(getfield(names, place)::Symbol, getfield(tuple, place))
    end
    return fields
end

function named_tuple(fields::Columns)::NamedTuple
    values = (Any[value for (_, value) in fields]...,)
    return build(NamedTuple{(Symbol[name for (name, _) in fields]...,),typeof(values)}, values)
end

# The constructor would be compiled for each table, which takes seconds for a thousand columns.
@eval build(@nospecialize(type::DataType), @nospecialize(values::Tuple)) = $(Expr(:splatnew, :type, :values))

"The columns that the schema has. If any is absent, all stay, since the library also matches names loosely."
function needed(columns::Columns, schema::Schema)::Columns
    known = filter(column -> haskey(schema.places, first(column)), columns)
    return issubset(data_names(schema), map(first, known)) ? known : columns
end

Base.NamedTuple(table::Table) = named_tuple(export_columns(table))
Base.size(table::Table)::Tuple{Int,Int} = (num_rows(table), length(propertynames(table)))
Base.size(table::Table, dimension::Integer)::Int = size(table)[dimension]
Base.lastindex(table::Table, dimension::Integer)::Int = size(table, dimension)
Base.propertynames(table::Table, ::Bool = false)::Vector{Symbol} = data_names(schema(table))
Base.deepcopy_internal(table::Table, ::IdDict) = table
Base.broadcastable(table::Table) = Ref(table)

"A column of a `Table`. Writing to it would not reach the library's cells."
struct ReadOnly{T} <: AbstractVector{T}
    values::Vector{T}
end
Base.size(column::ReadOnly)::Tuple{Int} = size(column.values)
Base.@propagate_inbounds Base.getindex(column::ReadOnly, row::Int) = column.values[row]
Base.setindex!(::ReadOnly, _, ::Int) =
    throw(ArgumentError("a Table never changes; NamedTuple(table) gives columns that can"))

Base.getproperty(table::Table, name::String)::AbstractVector = getproperty(table, Symbol(name))
function Base.getproperty(table::Table, name::Symbol)::AbstractVector
    return @lock handle_of(table).lock get!(getfield(table, :columns), name) do
        # A gap flag is never exported, but a boolean is.
        is_flag = schema(table).kinds[place_of(schema(table), name)] == :gap_flag
        ReadOnly(last(only(export_columns(select_columns(table, is_flag ? name => :boolean : name)))))
    end
end

"Calls `f` with the table's own cells, one observation per column. `f` must not keep or change them."
function with_cells(f::Function, table::Table)
    (; data, rows, cols) = C.bspn_table_cells(handle_of(table))
    rows == 0 && return f(zeros(cols, 0))
    return GC.@preserve table f(unsafe_wrap(Array, Ptr{Float64}(data), (Int(cols), Int(rows))))
end

function Base.getindex(table::Table, rows::AbstractVector, ::Colon)::Table
    checkbounds(Bool, 1:num_rows(table), rows) || throw(BoundsError(table, (rows, :)))
    return Table(with_cells(cells -> cells[:, rows], table), schema(table))
end

Base.getindex(table::Table, row::Integer, ::Colon)::NamedTuple =
    named_tuple(first_row(export_columns(table[[row], :])))

first_row(columns::Columns)::Columns = [Field(name, column[1]) for (name, column) in columns]

"""
    select_columns(table, columns...) -> Table

Some of the columns, in this order. Each is a name, or `name => kind` to override the [`Column`](@ref)'s kind
that was inferred: `select_columns(table, :price, :postcode => :label)`.
"""
function select_columns(@nospecialize(table), @nospecialize(columns::Union{Key,Pair{<:Key,Symbol}}...))::Table
    whole = Table(table)
    own, names, kinds = schema(whole), String[], UInt32[]
    for column in columns
        place = place_of(own, column isa Pair ? first(column) : column)
        push!(names, String(own.names[place]))
        push!(kinds, code_of(C.COLUMN, column isa Pair ? last(column) : own.kinds[place], :kind))
    end
    return new_table(out -> C.bspn_table_select(handle_of(whole), names, kinds, length(names), out))
end

"""
    flag_gaps(table) -> Table

The table with a gap flag, `NAME IS NULL`, for each column that has gaps. A model of it learns where they
occur: its samples have gaps, and [`probability`](@ref) can ask for `name => missing`.
"""
function flag_gaps(@nospecialize(table))::Table
    whole = Table(table)
    return new_table(out -> C.bspn_table_flag_gaps(handle_of(whole), out))
end
