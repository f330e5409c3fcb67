# Where queries run.

"""
    Evaluator(model::Model; options...)

A model on a chosen device, which every query accepts in place of the model. It runs one query at a time.
`close` frees its threads and memory without waiting for the garbage collector.

| Option | Meaning |
|:--|:--|
| `device` | `:auto`, `:cpu` or `:cuda` |
| `cuda_index` | Which GPU, from 0 as its driver counts |
| `threads` | The library's own threads; by default, one for each core |
| `memory_limit` | Bytes of working memory |
| `precision` | `:full`, or `:fast`, which lets tensor cores round |
| `out_of_domain` | See [`set_out_of_domain!`](@ref) |
"""
mutable struct Evaluator
    const handle::Handle{C.bspn_evaluator}
    model::Model
end

"What a query can be asked of."
const Queryable = Union{Model,Evaluator}

"A rough figure for the threads and scratch memory of an evaluator or trainer."
const BYTES_PER_WORKSPACE = 2^24

function evaluator_handle(model::Model, options::C.bspn_device_options)::Handle{C.bspn_evaluator}
    note_allocation(BYTES_PER_WORKSPACE)
    return new_handle(out -> C.bspn_evaluator_new(model.handle, options, out), C.bspn_evaluator)
end

function Evaluator(model::Model; out_of_domain::Symbol = :error, options...)
    keywords = Keywords(options)
    refuse_unknown(keywords, [DEVICE_KEYWORDS; :out_of_domain])
    evaluator = Evaluator(evaluator_handle(model, device_options(keywords)), model)
    return set_out_of_domain!(evaluator, out_of_domain)
end

model_of(model::Model)::Model = model
model_of(evaluator::Evaluator)::Model = evaluator.model

"An evaluator's handle, locked."
function acquire((; handle)::Evaluator)::Handle{C.bspn_evaluator}
    lock(handle.lock)
    handle.pointer == C_NULL || return handle
    unlock(handle.lock)
    throw(ArgumentError("the evaluator is closed"))
end

function acquire(model::Model)::Handle{C.bspn_evaluator}
    for handle in @atomic model.evaluators
        trylock(handle.lock) && return handle
    end
    handle = evaluator_handle(model, device_options(Keywords()))
    lock(handle.lock)
    @atomic model.evaluators vcat [handle]
    return handle
end

"Calls `f(handle)` with an evaluator that no other task is using."
@inline function with_evaluator(f::F, source::Queryable) where {F<:Function}
    handle = acquire(source)
    try
        return f(handle)
    finally
        unlock(handle.lock)
    end
end

"Calls one of the library's functions whose first argument is an evaluator."
@inline evaluate(call::F, source::Queryable, arguments::Vararg{Any,N}) where {F<:Function,N} =
    check(with_evaluator(handle -> call(handle, arguments...), source))

"Where the large queries of a model or evaluator run and why, starting with `cpu` or `cuda`."
device(source::Queryable)::String =
    with_evaluator(handle -> GC.@preserve(handle, unsafe_string(C.bspn_evaluator_device(handle))), source)

"Has the evaluator query another model from now on, with the same threads and device."
function set_model!(evaluator::Evaluator, model::Model)::Evaluator
    with_evaluator(evaluator) do handle
        check(C.bspn_evaluator_set_model(handle, model.handle))
        evaluator.model = model
    end
    return evaluator
end

"""
    set_out_of_domain!(evaluator::Evaluator, policy::Symbol) -> Evaluator

Decides what queries make of a cell that is not one of its variable's values, such as an unseen category: an
`:error`, which is the default, a `:missing` cell, or an `:impossible` one.
"""
function set_out_of_domain!(evaluator::Evaluator, policy::Symbol)::Evaluator
    evaluate(C.bspn_evaluator_set_out_of_domain, evaluator, code_of(C.OUT_OF_DOMAIN, policy, :out_of_domain))
    return evaluator
end

Base.close((; handle)::Evaluator)::Nothing = @lock handle.lock free!(handle)
Base.show(io::IO, evaluator::Evaluator) = print(io, "Evaluator(", evaluator.model, ")")
Base.broadcastable(evaluator::Evaluator) = Ref(evaluator)
