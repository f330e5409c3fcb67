# Exact queries. Each takes a matrix, or a vector and then drops the observations' axis from its result.

"One number per observation, from a call that ends in `(out, len)`."
@inline function scores(call::F, source::Queryable, ::AbstractVector, tables...)::Float64 where {F}
    out = Ref{Float64}()
    evaluate(call, source, tables..., out, 1)
    return out[]
end

function scores(call::F, source::Queryable, data::AbstractMatrix, tables...)::Vector{Float64} where {F}
    out = Vector{Float64}(undef, size(data, 2))
    evaluate(call, source, tables..., out, length(out))
    return out
end

"One number per cell, written to `out` by a call that ends in `(data, out)`."
function cell_results!(call::F, source::Queryable, data::Data, out::Data)::Data where {F<:Function}
    return filling(array -> evaluate(call, source, input(data), output(array)), out)
end

"""
    logpdf(model, data::AbstractMatrix) -> Vector{Float64}
    logpdf(model, observation::AbstractVector) -> Float64

The log-probability of each observation's observed cells, which is `-Inf` only where the probability is zero.
As in every query, `model` is a [`Model`](@ref) or an [`Evaluator`](@ref).
"""
logpdf(source::Queryable, data::Data) = scores(C.bspn_log_likelihood, source, data, input(data))

"""
    logpdf!(out::AbstractVector, model, data::AbstractMatrix) -> out

[`logpdf`](@ref), written to `out`.
"""
function logpdf!(out::AbstractVector, source::Queryable, data::AbstractMatrix)
    length(out) == size(data, 2) ||
        throw(DimensionMismatch("out has $(length(out)) entries for $(size(data, 2)) observations"))
    out isa StridedVector{Float64} && stride(out, 1) == 1 || return copyto!(out, logpdf(source, data))
    evaluate(C.bspn_log_likelihood, source, input(data), out, length(out))
    return out
end

"""
    log_conditional(model, query, given) -> Vector{Float64} or Float64

The log-probability of `query`'s observed cells given those of `given`, for each observation. Here and in the
other queries, a result conditioned on something of probability zero is `NaN`.
"""
log_conditional(source::Queryable, query::Data, given::Data) =
    scores(C.bspn_log_conditional, source, query, input(query), input(given))

"""
    log_interval(model, lower, upper; value_weights = nothing, given = nothing) -> Vector{Float64} or Float64

`log P(lower .<= X .<= upper)` for each observation; a `missing` bound leaves that side open. `value_weights`
has a row for each value of each variable with `num_values`, in order, that multiplies its probability.

With `given`, the probability is conditioned on its observed cells, each of which is certain to lie in a range
that holds it.
"""
function log_interval(
    source::Queryable, lower::Data, upper::Data;
    value_weights::Union{Data,Nothing} = nothing, given::Union{Data,Nothing} = nothing,
)::Union{Float64,Vector{Float64}}
    ranges = (input(lower), input(upper), input(value_weights))
    isnothing(given) && return scores(C.bspn_log_interval, source, lower, ranges...)
    return scores(C.bspn_log_interval_given, source, lower, ranges..., input(given))
end

"""
    posterior(model, data, variable) -> Array{Float64}

Classifies: row `v + 1` is the probability that the variable has the value `v`, given the observation's other
observed cells.
"""
function posterior(source::Queryable, data::Data, variable::Key)
    column, listed = c_variable(model_of(source), variable), variables(model_of(source))
    # The library explains a variable that does not exist or has no list of values.
    out = results_for(data, column < length(listed) ? max(listed[column+1].num_values, 1) : 1)
    evaluate(C.bspn_posterior, source, input(data), column, output(out))
    return out
end

"""
    quantiles(model, data, variable, levels::AbstractVector{<:Real}) -> Array{Float64}

Row `i` is the least value at or below which the variable lies with probability `levels[i]` or more, given the
observation's other observed cells. Levels 0 and 1 give the ends of the possible values, which may be
infinite.
"""
function quantiles(
    source::Queryable, data::Data, variable::Key, levels::AbstractVector{<:Real},
)::Array{Float64}
    column, out = c_variable(model_of(source), variable), results_for(data, length(levels))
    evaluate(C.bspn_quantiles, source, input(data), column, c_doubles(levels), length(levels), output(out))
    return out
end

"""
    moments(model, data) -> (; mean, variance)

The mean and variance of every cell, given its observation's observed cells. An observed cell is its own mean.
"""
function moments(source::Queryable, data::Data)
    mean, variance = results_for(data), results_for(data)
    evaluate(C.bspn_moments, source, input(data), output(mean), output(variance))
    return (; mean, variance)
end

"""
    cell_log_conditionals(model, data) -> Array{Float64}

The log-probability of each cell given its observation's other observed cells, or `NaN` where it is missing.
These depend on the variables' units; to find a wrong cell, use [`anomaly_scores`](@ref).
"""
cell_log_conditionals(source::Queryable, data::Data)::Array{Float64} =
    cell_results!(C.bspn_cell_log_conditionals, source, data, results_for(data))

"""
    anomaly_scores(model, data) -> (; observations, cells)

How odd each observation is, and each cell given the rest of its observation (`NaN` where it is missing).
Higher is odder. Scores do not depend on the variables' units, and compare across variables and across
observations with different gaps. The first call also scores about a thousand of the model's samples, on the
CPU.
"""
function anomaly_scores(source::Queryable, data::Data)::NamedTuple{(:observations, :cells)}
    cells = results_for(data)
    observations = scores(source, data, input(data)) do handle, table, out, len
        C.bspn_anomaly_scores(handle, table, out, len, output(cells))
    end
    return (; observations, cells)
end

"""
    impute(model, data) -> Array{Float64}

The data with every missing cell filled by its best single guess, given its observation's observed cells: a
category's likeliest value, or a number's median, which is a value that the variable can hold. For cells that
are likeliest together, see [`mpe`](@ref); for means, [`moments`](@ref); for random completions, `rand` with
`given`.
"""
impute(source::Queryable, data::Data)::Array{Float64} =
    cell_results!(C.bspn_impute, source, data, results_for(data))

"""
    impute!(model, data) -> data

[`impute`](@ref), in place.
"""
impute!(source::Queryable, data::Data)::Data = cell_results!(C.bspn_impute, source, data, data)

"""
    mpe(model, data) -> Array{Float64}

The most probable completion: the data with its missing cells taken from the most probable joint state of
cells and sums. To guess each cell as well as possible, use [`impute`](@ref).
"""
mpe(source::Queryable, data::Data)::Array{Float64} =
    cell_results!(C.bspn_mpe, source, data, results_for(data))

"""
    mpe!(model, data) -> data

[`mpe`](@ref), in place.
"""
mpe!(source::Queryable, data::Data)::Data = cell_results!(C.bspn_mpe, source, data, data)

"""
    layer_log_values(model, data, layer::Integer) -> Matrix{<:Array{Float64}}

The log values of a layer's nodes, as `result[scope, decomposition][node, observation]`.
"""
layer_log_values(source::Queryable, data::Data, layer::Integer) =
    layer_blocks(C.bspn_layer_log_values, source, data, layer)

"""
    layer_log_gradients(model, data, layer::Integer) -> Matrix{<:Array{Float64}}

The logarithm of the root's derivative by each node of a layer, laid out like [`layer_log_values`](@ref).
"""
layer_log_gradients(source::Queryable, data::Data, layer::Integer) =
    layer_blocks(C.bspn_layer_log_gradients, source, data, layer)

function layer_blocks(call::Function, source::Queryable, data::Data, layer::Integer)
    id, table = c_index(layer, :layer), input(data)
    model, values = with_evaluator(source) do handle
        model_of(source), list_result((list...) -> call(handle, table, id, list...), Float64)
    end
    blocks = Matrix{Array{Float64,ndims(data)}}(undef, layer_grid(model, layer))
    start = 1
    for scope in axes(blocks, 1), decomposition in axes(blocks, 2)
        block = results_for(data, block_width(model, layer, scope, decomposition))
        blocks[scope, decomposition] = copyto!(block, 1, values, start, length(block))
        start += length(block)
    end
    return blocks
end
