# The queries on tables and records. Each encodes its data, asks the query for arrays, and names the result.

# Every table has a type of its own, for which these would otherwise be compiled again.
@nospecialize

logpdf(source::Queryable, data) = logpdf(source, encode(source, data))

logpdf!(out::AbstractVector, source::Queryable, table) = logpdf!(out, source, encode(source, table))

"The cells of several arguments. A record stands for each of the others' rows."
function evidence_for(source::Queryable, arguments...)::Vector{Any}
    cells = Any[evidence_of(data, schema_of(source)) for data in arguments]
    table = findfirst(own -> own isa AbstractMatrix, cells)
    isnothing(table) && return cells
    return Any[own isa AbstractVector ? repeat(own, 1, size(cells[table], 2)) : own for own in cells]
end

log_conditional(source::Queryable, query, given) =
    log_conditional(source, evidence_for(source, query, given)...)

function log_interval(source::Queryable, lower, upper; value_weights = nothing, given = nothing)
    lower, upper, given = evidence_for(source, lower, upper, given)
    return log_interval(source, lower, upper; value_weights, given)
end

"""
    posterior(model, table, column) -> NamedTuple

For a table or a record, the probabilities under their labels. The last of a `:label` column is `(other)`.
"""
function posterior(source::Queryable, data, column::Key)::NamedTuple
    probabilities = posterior(source, encode(source, data), column)
    (; labels) = schema_of(source)[column]
    count = size(probabilities, 1)
    # A number may have been given a categorical variable, whose values are their own names.
    names = isempty(labels) ? string.(0:count-1) : [labels; "(other)"][1:count]
    return by_name(map(Symbol, names), probabilities)
end

"""
    quantiles(model, table, column, levels) -> Array

For a table or a record, the quantiles of a column of dates or labels are dates or labels too.
"""
function quantiles(source::Queryable, data, column::Key, levels::AbstractVector{<:Real})::Array
    schema = schema_of(source)
    place = place_of(schema, column)
    found = quantiles(source, encode(schema, data), place, levels)
    schema.kinds[place] in (:number, :gap_flag) && return found
    cells = fill(NaN, length(schema), length(found))
    cells[place, :] = found
    return reshape(getproperty(Table(cells, schema), schema.names[place]).values, size(found))
end

"""
    moments(model, table) -> (; mean, variance)

For a table or a record, each is a named tuple by column, in the units of that [`Column`](@ref)'s cells.
"""
function moments(source::Queryable, data)::NamedTuple
    (; mean, variance), (; names) = moments(source, encode(source, data)), schema_of(source)
    return (; mean = by_name(names, mean), variance = by_name(names, variance))
end

cell_log_conditionals(source::Queryable, data)::NamedTuple =
    by_name(schema_of(source).names, cell_log_conditionals(source, encode(source, data)))

"""
    anomaly_scores(model, table) -> (; observations, cells, oddest_column)

For a table or a record, `cells` is a named tuple by column. `oddest_column` names each row's oddest cell, or
is `missing` if the row has no cells.
"""
function anomaly_scores(source::Queryable, data)::NamedTuple
    (; observations, cells), (; names) = anomaly_scores(source, encode(source, data)), schema_of(source)
    oddest = oddest_columns(names, cells)
    oddest_column = cells isa Vector ? only(oddest) : oddest
    return (; observations, cells = by_name(names, cells), oddest_column)
end

"""
    impute(model, table)
    impute(model, record::NamedTuple)

The same kind of table, or a record, with its gaps filled. Its other cells stay as they are, and so do columns
that the model leaves out.
"""
impute(source::Queryable, data) = with_fills(schema_of(source), data, impute!(source, encode(source, data)))

function mpe(source::Queryable, data)
    schema = schema_of(source)
    # A completion has no gaps.
    return with_fills(schema, data, mpe!(source, set_flags!(encode(schema, data), schema, 0.0)))
end

layer_log_values(source::Queryable, data, layer::Integer) =
    layer_log_values(source, encode(source, data), layer)
layer_log_gradients(source::Queryable, data, layer::Integer) =
    layer_log_gradients(source, encode(source, data), layer)

@specialize

function oddest_columns(names::Vector{Symbol}, scores::VecOrMat{Float64})::Vector{Union{Symbol,Missing}}
    return map(eachcol(scores)) do row
        score, place = findmax(score -> isnan(score) ? -Inf : score, row)
        score == -Inf ? missing : names[place]
    end
end
