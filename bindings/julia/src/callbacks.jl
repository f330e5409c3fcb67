# Julia code that the library calls. No exception may unwind through the library, so each is caught here,
# turned into the callback's result, and thrown again once the library has returned.

"What `user` points to. Its owner keeps it rooted for as long as the library may call back."
mutable struct Callbacks
    const allreduce::Any
    callback::Any
    bar::Union{ProgressBar,Nothing}
    exception::Union{Some,Nothing}
    was_interrupted::Bool
end

Callbacks(@nospecialize(allreduce)) = Callbacks(allreduce, nothing, nothing, nothing, false)

function on_progress(report::Ptr{C.bspn_progress}, user::Ptr{Cvoid})::Cint
    callbacks = unsafe_pointer_to_objref(user)::Callbacks
    try
        # A Ctrl-C that came while the library worked is thrown here.
        return reenable_sigint(() -> should_stop(callbacks, Progress(unsafe_load(report))))
    catch exception
        if exception isa InterruptException
            callbacks.was_interrupted = true
        elseif isnothing(callbacks.exception)
            callbacks.exception = Some{Any}(exception)
        end
        return true
    end
end

function should_stop((; bar, callback, exception)::Callbacks, progress::Progress)::Bool
    isnothing(bar) || draw!(bar, progress)
    return !isnothing(callback) && isnothing(exception) && callback(progress) === :stop
end

# Ctrl-C stays deferred here, since leaving an exchange would strand the other workers.
function on_allreduce(values::Ptr{Float64}, len::Csize_t, user::Ptr{Cvoid})::Cint
    callbacks = unsafe_pointer_to_objref(user)::Callbacks
    try
        # A copy, which is safe for the function to keep.
        sums = copy(unsafe_wrap(Array, values, len))
        callbacks.allreduce(sums)
        length(sums) == len || throw(DimensionMismatch("allreduce changed the length of its vector"))
        GC.@preserve sums unsafe_copyto!(values, pointer(sums), len)
        return false
    catch exception
        isnothing(callbacks.exception) && (callbacks.exception = Some{Any}(exception))
        return true
    end
end

"Options that call back, and place this worker in its team."
function linked_options(callbacks::Callbacks, keywords::Keywords)::C.bspn_fit_options
    options = team_options(keywords)
    options.user = pointer_from_objref(callbacks)
    options.progress = @cfunction(on_progress, Cint, (Ptr{C.bspn_progress}, Ptr{Cvoid}))
    if !isnothing(callbacks.allreduce)
        options.allreduce = @cfunction(on_allreduce, Cint, (Ptr{Float64}, Csize_t, Ptr{Cvoid}))
    end
    return options
end

"""
Runs `call()`, in which the library may call back. A callback's exception wins over the call's outcome.

`call` defers Ctrl-C with one `disable_sigint`, as `new_handle` does. `on_progress` could not lift two.
"""
function calling_back(@nospecialize(call::Function), callbacks::Callbacks)
    task = current_task()
    # A callback that yields must resume on the thread whose stack frames the library made.
    was_sticky, task.sticky = task.sticky, true
    result = try
        GC.@preserve callbacks call()
    catch
        isnothing(callbacks.exception) && rethrow()
    finally
        task.sticky = was_sticky
    end
    exception, callbacks.exception = callbacks.exception, nothing
    return isnothing(exception) ? result : throw(something(exception))
end

"Returns `prepare()`. If that throws, the other workers fail too, instead of waiting for this one."
function prepare_together(@nospecialize(prepare::Function), callbacks::Callbacks, options::C.bspn_fit_options)
    try
        return prepare()
    catch
        # The library refuses the NULL model, and tells the team.
        refuse() = C.bspn_error_free(C.bspn_fit(C_NULL, C_NULL, options, C_NULL, Ref{Ptr{C.bspn_model}}()))
        isnothing(callbacks.allreduce) || calling_back(() -> disable_sigint(refuse), callbacks)
        rethrow()
    end
end
