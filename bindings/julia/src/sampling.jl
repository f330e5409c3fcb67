# Exact samples.

const Evidence = Union{Data,Nothing}

"""
    rand([rng::AbstractRNG], model; given = nothing) -> Vector{Float64}
    rand([rng::AbstractRNG], model, count::Integer; given = nothing) -> Matrix{Float64}

Exact samples, one per column, seeded from `rng`. `given` is one observation or `count` of them, whose
observed cells the samples keep.

A model with a [`schema`](@ref) gives a record, or a named tuple of columns, unless `given` is an array.
`given` may then be a record or a table, with only some of the columns. A table comes back as the same kind.
"""
function Base.rand(rng::AbstractRNG, source::Queryable, count::Integer; given = nothing)
    if wants_names(source, given)
        samples = on_demand(sample_table, rng, source, Int(count), given)
        return isnothing(given) ? samples::NamedTuple : samples
    end
    return rand!(rng, source, Matrix{Float64}(undef, num_variables(model_of(source)), count); given)
end

function Base.rand(rng::AbstractRNG, source::Queryable; given = nothing)
    wants_names(source, given) && return on_demand(sample_record, rng, source, given)::NamedTuple
    return rand!(rng, source, Vector{Float64}(undef, num_variables(model_of(source))); given)
end

Base.rand(source::Queryable, count::Integer; given = nothing) = rand(default_rng(), source, count; given)
Base.rand(source::Queryable; given = nothing) = rand(default_rng(), source; given)

wants_names(source::Queryable, @nospecialize(given))::Bool =
    isnothing(given) ? !isnothing(model_of(source).schema) : !(given isa Data)

"""
    rand!([rng::AbstractRNG], model, out::AbstractVecOrMat; given = nothing) -> out

Fills `out` with samples. Its element type must be able to hold them.
"""
Random.rand!(rng::AbstractRNG, source::Queryable, out::Data; given::Evidence = nothing) =
    sample!(source, out, rand(rng, UInt64); given)

Random.rand!(source::Queryable, out::Data; given::Evidence = nothing) =
    rand!(default_rng(), source, out; given)

"""
    BlockSPN.sample!(model, out, seed::Integer; given = nothing, skip::Integer = 0) -> out

Fills `out` from the stream of samples that `seed` gives in every language, after the first `skip` of them.
"""
sample!(source::Queryable, out::Data, seed::Integer; given::Evidence = nothing, skip::Integer = 0) =
    filling(out) do array
        evaluate(C.bspn_sample, source, input(given), UInt64(seed), UInt64(skip), output(array))
    end
