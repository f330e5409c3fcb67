# Training that the caller drives, batch by batch.

"""
    Trainer(model::Model, [sample]; options...)

EM for data that streams or does not fit in memory: call [`accumulate_statistics!`](@ref) any number of times,
then [`update!`](@ref), and take `Model(trainer)` whenever you like. `sample` is typical data, from which
Gaussian leaves start and histograms get their bins. `close` frees the trainer without waiting for the garbage
collector.

The options are `method`, `init`, `pseudocount`, `target_variable`, `dropout`, `seed`, `allreduce`, `rank` and
`num_workers` as in [`fit`](@ref), and the device's as in [`Evaluator`](@ref).
Workers wait for each other here and in `update!`. If the model has a [`schema`](@ref), data may be a table.
"""
mutable struct Trainer
    const handle::Handle{C.bspn_trainer}
    "The library keeps a pointer to these."
    const callbacks::Callbacks
    const schema::Union{Schema,Nothing}
    is_in_call::Bool
end

Trainer(model::Model, @nospecialize(sample = nothing); options...) =
    new_trainer(model, sample, Keywords(options))

function new_trainer(model::Model, @nospecialize(sample), keywords::Keywords)::Trainer
    callbacks = Callbacks(get(keywords, :allreduce, nothing))
    options = linked_options(callbacks, keywords)
    table, device = prepare_together(callbacks, options) do
        refuse_unknown(keywords, [EM_KEYWORDS; :allreduce; TEAM_KEYWORDS; DEVICE_KEYWORDS])
        set_fields!(options, resolve_names!(keywords, model.schema), EM_KEYWORDS)
        input(cells_of(sample, model.schema)), device_options(keywords)
    end
    note_allocation(BYTES_PER_WORKSPACE + BYTES_PER_PARAMETER * num_parameters(model))
    create(out) = C.bspn_trainer_new(model.handle, table, options, device, out)
    handle = calling_back(() -> new_handle(create, C.bspn_trainer), callbacks)
    return Trainer(handle, callbacks, model.schema, false)
end

"Calls `f(handle)` while no other call uses the trainer."
function with_trainer(f::Function, trainer::Trainer)
    (; handle) = trainer
    @lock handle.lock begin
        handle.pointer == C_NULL && throw(ArgumentError("the trainer is closed"))
        # The lock lets its own task in again.
        trainer.is_in_call && throw(ArgumentError("a trainer cannot be used from its own allreduce"))
        trainer.is_in_call = true
        try
            f(handle)
        finally
            trainer.is_in_call = false
        end
    end
end

"""
    accumulate_statistics!(trainer::Trainer, data; weights = nothing) -> Float64

The E step, which returns the batch's weighted mean log-likelihood. A refused batch changes nothing.
"""
function accumulate_statistics!(
    trainer::Trainer, data; weights::Union{AbstractVector{<:Real},Nothing} = nothing,
)::Float64
    cells = cells_of(data, trainer.schema)
    table, row_weights = input(cells), weights_for(cells, weights)
    return with_trainer(trainer) do handle
        scalar_result(mean -> C.bspn_trainer_accumulate(handle, table, row_weights, mean), Float64)
    end
end

"""
    update!(trainer::Trainer, step_size::Real = 1) -> Trainer

The M step, with a step size in (0, 1]. It clears the statistics.
"""
function update!(trainer::Trainer, step_size::Real = 1)::Trainer
    with_trainer(trainer) do handle
        update() = check(C.bspn_trainer_update(handle, step_size))
        calling_back(() -> disable_sigint(update), trainer.callbacks)
    end
    return trainer
end

"""
    Model(trainer::Trainer)

The model as the last update left it. Later updates do not change it.
"""
Model(trainer::Trainer) = with_trainer(handle -> new_model(out -> C.bspn_trainer_model(handle, out)), trainer)

function Base.close(trainer::Trainer)::Nothing
    (; handle) = trainer
    return @lock handle.lock handle.pointer == C_NULL ? nothing : with_trainer(free!, trainer)
end

Base.show(io::IO, ::Trainer) = print(io, "Trainer(…)")
