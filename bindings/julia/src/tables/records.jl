# Single records, which are named tuples of values. They skip Arrow, whose fixed cost is many times a query's.

function is_record(@nospecialize(data))::Bool
    data isa NamedTuple || return false
    for place in 1:nfields(data)
        getfield(data, place) isa AbstractVector && return false
    end
    return true
end

"The cell that stands for a value in a column."
function encode_value(schema::Schema, place::Int, @nospecialize(value))::Float64
    kind = schema.kinds[place]
    value isa Missing && return NaN
    value isa String && return encode_text(schema, place, value)
    # The usual types are listed, since a call on an unknown type is slow.
    value isa Float64 && kind == :number && return value
    value isa Int && kind == :number && return value
    value isa Bool && kind == :boolean && return value
    value isa Date && kind == :date && return Dates.value(value) - EPOCH_DAY
    value isa DateTime && kind == :timestamp && return (Dates.value(value) - EPOCH_MILLISECOND) / 1000
    value isa Real && (kind == :number || isnan(value)) && return Float64(value)
    value isa Union{Label,Real,Date,DateTime} && return encode_text(schema, place, String(text_of(value)))
    name, type = schema.names[place], typeof(value)
    throw(ArgumentError("column \"$name\": a $type is not a number, boolean, string, Date or DateTime"))
end

encode_text(schema::Schema, place::Int, text::String)::Float64 =
    scalar_result(out -> C.bspn_schema_encode(schema, place - 1, text, ncodeunits(text), out), Float64)

"""
A record's cells. It may leave columns out, which are then unknown, or have others, such as ids. Both at once
most likely means a misspelt name, and is refused. With `sets_flags`, a field that is `missing` is known to be
a gap, as in a table's row.
"""
function encode_record(schema::Schema, @nospecialize(record::NamedTuple), sets_flags::Bool)::Vector{Float64}
    cells, found, stranger = fill(NaN, length(schema)), 0, nothing
    names = names_of(record)
    for field in 1:nfields(record)
        name = getfield(names, field)::Symbol
        place = get(schema.places, name, 0)
        if place == 0
            stranger = name
            continue
        end
        cells[place] = encode_value(schema, place, getfield(record, field))
        found += schema.kinds[place] != :gap_flag
        flag = schema.flags[place]
        sets_flags && flag > 0 && isnan(cells[flag]) && (cells[flag] = isnan(cells[place]))
    end
    if !isnothing(stranger) && found < count(!=(:gap_flag), schema.kinds)
        refuse_partial(schema, collect(Symbol, names))
    end
    return cells
end

function refuse_partial(schema::Schema, names::Vector{Symbol})
    absent, extra = setdiff(data_names(schema), names), setdiff(names, schema.names)
    list(some::Vector{Symbol}) = join(repr.(String.(first(some, 3))), ", ") * (length(some) > 3 ? ", …" : "")
    throw(ArgumentError(
        "the model has no column $(list(extra)), and the data lacks $(list(absent)); " *
        "data that leaves columns out may have only the model's",
    ))
end

"The values that one observation's cells stand for. Only Arrow knows the types that the columns came in."
decode_fields(schema::Schema, cells::AbstractVector, wanted::Union{Vector{Symbol},Nothing})::Columns =
    first_row(export_columns(Table(reshape(cells, :, 1), schema), wanted))

"The record with the columns that it lacks, and with its gaps filled from `cells`."
function fill_record(schema::Schema, @nospecialize(record::NamedTuple), cells::Vector{Float64})::NamedTuple
    given = encode_record(schema, record, false)
    gaps = filter(name -> isnan(given[schema.places[name]]), data_names(schema))
    isempty(gaps) && return record
    fields = fields_of(record)
    for fill in decode_fields(schema, cells, gaps)
        own = findfirst(field -> first(field) == first(fill), fields)
        isnothing(own) ? push!(fields, fill) : (fields[own] = fill)
    end
    return named_tuple(fields)
end
