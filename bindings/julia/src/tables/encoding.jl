# Between data with names and the matrices that the library's queries take.

schema_of(source::Queryable)::Schema = required(model_of(source).schema)
schema_of(schema::Schema)::Schema = schema

"""
    BlockSPN.encode(model, table) -> Matrix{Float64}
    BlockSPN.encode(model, record::NamedTuple) -> Vector{Float64}

The cells that stand for the data, one observation per column, as each query makes them. Encode once to query
many times. `model` may be a [`Schema`](@ref).
"""
function encode(source::Union{Queryable,Schema}, @nospecialize(data))::VecOrMat{Float64}
    schema = schema_of(source)
    is_record(data) && return encode_record(schema, data, true)
    return on_demand(encode_table, schema, data)
end

function encode_table(schema::Schema, @nospecialize(table))::Matrix{Float64}
    conformed = Table(table, schema)
    cells = with_cells(copy, conformed)
    # The collector cannot see its size, and would leave it for long.
    free!(handle_of(conformed))
    return cells
end

"""
    BlockSPN.decode(model, cells::AbstractVecOrMat) -> NamedTuple

The columns that a matrix stands for, or the record that a vector does: the reverse of [`encode`](@ref).
"""
decode(source::Union{Queryable,Schema}, cells::AbstractMatrix)::NamedTuple =
    NamedTuple(Table(cells, schema_of(source)))
decode(source::Union{Queryable,Schema}, cells::AbstractVector)::NamedTuple =
    named_tuple(decode_fields(schema_of(source), cells, nothing))

"Data as an array, which it may be already."
cells_of(data::Union{Data,Nothing}, ::Union{Schema,Nothing}) = data
cells_of(@nospecialize(data), schema::Union{Schema,Nothing}) = on_demand(encode, required(schema), data)

"The cells of a bound or a condition. It may leave columns out, and its gaps are unknown and not known gaps."
function evidence_of(@nospecialize(data), schema::Schema)::Union{Data,Nothing}
    data isa Union{Data,Nothing} && return data
    is_record(data) && return encode_record(schema, data, false)
    return set_flags!(encode(schema, padded(data, schema)), schema, NaN)
end

function set_flags!(cells::VecOrMat{Float64}, schema::Schema, value::Float64)::VecOrMat{Float64}
    for flag in schema.flags, observation in axes(cells, 2)
        flag > 0 && (cells[flag, observation] = value)
    end
    return cells
end

"The table, with an empty column for each that it lacks. The rule is that for records."
function padded(@nospecialize(table), schema::Schema)
    table isa Table && issubset(data_names(schema), propertynames(table)) && return table
    columns = columns_of(table)
    names = map(first, columns)
    absent = setdiff(data_names(schema), names)
    isempty(absent) && return table
    isempty(columns) && throw(ArgumentError("the table has no columns"))
    issubset(names, schema.names) || refuse_partial(schema, names)
    gaps = fill(missing, length(last(first(columns))))
    return named_tuple([columns; [Field(name, gaps) for name in absent]])
end

function same_kind(@nospecialize(table), columns::Columns)
    table isa Table && return import_columns(columns, schema(table), C_NULL)
    return table isa NamedTuple ? named_tuple(columns) : foreign_table(table, named_tuple(columns))
end

"The data, as the same kind, with its gaps taken from `cells` and everything else as it was."
function with_fills(schema::Schema, @nospecialize(data), cells::VecOrMat{Float64})
    cells isa Vector && return fill_record(schema, data, cells)
    fills = Table(cells, schema)
    filled(table::Table) = new_table(out -> C.bspn_table_fill(handle_of(table), handle_of(fills), out))
    data isa Table && return filled(data)
    # Only columns with gaps make the round trip, so that the others keep their types.
    columns = columns_of(data)
    gappy = filter(column -> has_gaps(last(column))::Bool, needed(columns, schema))
    changed = Dict(isempty(gappy) ? gappy : export_columns(filled(import_columns(gappy, schema, C_NULL))))
    map!(((name, own),) -> name => get(() -> copy(own), changed, name), columns, columns)
    return same_kind(data, columns)
end

has_gaps(column::AbstractVector)::Bool =
    any(value -> ismissing(value) || value isa AbstractFloat && isnan(value), column)

"A result's rows under their names: columns for a matrix, and numbers for a vector."
function by_name(names::Vector{Symbol}, results::VecOrMat{Float64})::NamedTuple
    row(place::Int) = results isa Vector ? results[place] : results[place, :]
    return named_tuple([Field(name, row(place)) for (place, name) in enumerate(names)])
end
