# The probability of conditions on named columns.

"""
    probability(model, conditions::Pair...; given = nothing) -> Float64

The probability that a row meets all the conditions, given the record `given` if there is one. Times the
number of rows, it estimates a count.

| Condition | Meaning |
|:--|:--|
| `:sex => "female"` | The cell has this value. A label that the model lacks stands for all that it lacks |
| `:age => (18, 65)` | It lies in this range, ends included. `missing` leaves an end open |
| `:deck => ["A", "B"]` | It has one of these labels |
| `:deck => missing` | It is a gap. The model's table needs [`flag_gaps`](@ref) |
"""
function probability(
    source::Queryable, @nospecialize(conditions::Pair{<:Key}...);
    @nospecialize(given::Union{NamedTuple,Nothing} = nothing),
)::Float64
    schema = schema_of(source)
    isnothing(given) || is_record(given) || throw(ArgumentError("given is a table, not a record"))
    lower, upper, value_weights = fill(NaN, length(schema)), fill(NaN, length(schema)), nothing
    function bound!(place::Int, least::Float64, most::Float64)
        # A column may have several conditions, and NaN is an open end.
        least < lower[place] || isnan(least) || (lower[place] = least)
        most > upper[place] || isnan(most) || (upper[place] = most)
    end
    for (column, condition) in conditions
        place = place_of(schema, column)
        if condition isa Tuple{Any,Any}
            schema.kinds[place] == :label && refuse_condition(schema, place)
            least, most = (encode_value(schema, place, value) for value in condition)
            bound!(place, least, most)
        elseif condition isa Union{AbstractVector,AbstractSet}
            value_weights = keep_values!(value_weights, model_of(source), place, condition)
        else
            cell = encode_value(schema, place, condition)
            isnan(cell) ? bound!(flag_of(schema, place), 1.0, 1.0) : bound!(place, cell, cell)
        end
    end
    logarithm = log_interval(source, lower, upper; value_weights, given = evidence_of(given, schema))
    # Rounding may put a certainty just above 1.
    return exp(min(logarithm, 0.0))
end

refuse_condition(schema::Schema, place::Int) = throw(ArgumentError(
    "column \"$(schema.names[place])\": a vector lists labels or booleans, without missing, " *
    "and a tuple is the least and the most of a number or a time",
))

function flag_of(schema::Schema, place::Int)::Int
    schema.flags[place] > 0 && return schema.flags[place]
    throw(ArgumentError(
        "column \"$(schema.names[place])\" has no gap flag: it had no gaps in training, " *
        "or the table did not come from flag_gaps",
    ))
end

"`log_interval`'s value weights, with 0 for each of a column's values that is not listed."
function keep_values!(
    weights::Union{Vector{Float64},Nothing}, model::Model, place::Int, @nospecialize(values),
)::Vector{Float64}
    schema, counts = schema_of(model), [variable.num_values for variable in variables(model)]
    cells = Float64[encode_value(schema, place, value) for value in values]
    counts[place] > 0 && !any(isnan, cells) || refuse_condition(schema, place)
    kept, start = @something(weights, ones(sum(counts))), sum(counts[1:place-1])
    for code in 0:counts[place]-1
        code in cells || (kept[start+code+1] = 0)
    end
    return kept
end
