# Samples as tables and records.

function sample_table(rng::AbstractRNG, source::Queryable, count::Int, @nospecialize(given))
    schema = schema_of(source)
    is_table = !isnothing(given) && !is_record(given)
    evidence = evidence_of(given, schema)
    if is_table && size(evidence, 2) != count
        throw(DimensionMismatch("given has $(counted(size(evidence, 2), "row")) for $count samples"))
    end
    cells = rand!(rng, source, Matrix{Float64}(undef, length(schema), count); given = evidence)
    is_table && return complete_table(schema, given, cells)
    columns = export_columns(Table(cells, schema))
    for (name, value) in fields_of(something(given, (;)))
        place = findfirst(column -> first(column) == name, columns)
        # A given label that the model pools would come back as "(other)".
        if !isnothing(place) && any(isequal("(other)"), last(columns[place]))
            isnan(evidence[schema.places[name]]) || (columns[place] = name => fill(value, count))
        end
    end
    return named_tuple(columns)
end

"The table with its gaps filled from `cells`, and then the columns that it lacks."
function complete_table(schema::Schema, @nospecialize(table), cells::Matrix{Float64})
    filled = with_fills(schema, table, cells)
    columns = columns_of(filled)
    absent = setdiff(data_names(schema), map(first, columns))
    isempty(absent) && return filled
    return same_kind(table, [columns; export_columns(Table(cells, schema), absent)])
end

function sample_record(rng::AbstractRNG, source::Queryable, @nospecialize(given))::NamedTuple
    schema, record = schema_of(source), something(given, (;))
    is_record(record) || throw(ArgumentError("given is a table, which needs a count of samples"))
    cells = rand!(rng, source, Vector{Float64}(undef, length(schema)); given = evidence_of(record, schema))
    return fill_record(schema, record, cells)
end
