# Ownership of the library's objects.

"Owns one of the library's objects. As an argument of `ccall` it stays rooted until the call returns."
mutable struct Handle{T}
    pointer::Ptr{T}
    "Held during each call, for the objects that serve one thread at a time."
    const lock::ReentrantLock
end

Base.unsafe_convert(::Type{Ptr{T}}, handle::Handle{T}) where {T} = handle.pointer

"The object that `create(out)` makes. `reword` is as for `check`."
function new_handle(create::Function, ::Type{T}, reword::Function = in_julia_terms)::Handle{T} where {T}
    out = Ref(Ptr{T}(C_NULL))
    # Ctrl-C must wait until the object has an owner.
    return disable_sigint() do
        check(create(out), reword)
        finalizer(free!, Handle(out[], ReentrantLock()))
    end
end

free(pointer::Ptr{C.bspn_builder}) = C.bspn_builder_free(pointer)
free(pointer::Ptr{C.bspn_evaluator}) = C.bspn_evaluator_free(pointer)
free(pointer::Ptr{C.bspn_model}) = C.bspn_model_free(pointer)
free(pointer::Ptr{C.bspn_schema}) = C.bspn_schema_free(pointer)
free(pointer::Ptr{C.bspn_table}) = C.bspn_table_free(pointer)
free(pointer::Ptr{C.bspn_trainer}) = C.bspn_trainer_free(pointer)

# At exit Julia finalizes even reachable objects, which another thread's call may still be using.
const IS_EXITING = Threads.Atomic{Bool}(false)
stop_freeing() = IS_EXITING[] = true

function free!(handle::Handle)::Nothing
    IS_EXITING[] && return nothing
    pointer, handle.pointer = handle.pointer, C_NULL
    return free(pointer)
end

const UNSEEN_BYTES = Threads.Atomic{Int}(0)
const MOST_UNSEEN_BYTES = 2^28

"Prompts the collector, which cannot see the memory and threads that dropped handles hold."
function note_allocation(bytes::Int)::Nothing
    if Threads.atomic_add!(UNSEEN_BYTES, bytes) + bytes > MOST_UNSEEN_BYTES
        UNSEEN_BYTES[] = 0
        GC.gc(false)
    end
    return nothing
end

# A copy of the pointer would dangle.
refuse_copy() = throw(ArgumentError(
    "a Builder, Evaluator, Trainer, Table or Schema cannot be copied; a Model or NamedTuple(table) can",
))
Base.deepcopy_internal(::Handle, ::IdDict) = refuse_copy()
Serialization.serialize(::AbstractSerializer, ::Handle) = refuse_copy()
