# Training in one call.

const FIT_KEYWORDS =
    [EM_KEYWORDS; LOOP_KEYWORDS; :weights; :validation; :progress; :callback; DEVICE_KEYWORDS]

"""
    fit(model::Model, data; options...) -> Model

Trains, and returns a new model. Ctrl-C stops training and returns the best model so far. An option that
is left out or `nothing` is chosen from the data. If the model has a [`schema`](@ref), `data` and `validation`
may be tables, and `target_variable` a name.

| Option | Meaning |
|:--|:--|
| `num_iter` | Updates; otherwise until the validation likelihood stops rising |
| `batch_size`, `batch_fraction` | Observations per update, or their fraction |
| `step_size` | In (0, 1]; otherwise a schedule |
| `pseudocount` | Observations of smoothing per node and update |
| `method` | `:em`, `:em_blend` (DeeProb-kit's rule), `:hard_em` or `:discriminative` |
| `target_variable` | What `:discriminative` predicts; by default, the model's class variable |
| `dropout` | The chance that `:discriminative` marginalises each other cell; 0.2 by default |
| `init` | `:auto`, `:keep` or `:random` |
| `seed` | Decides the start, the batches and what is held out; 0 by default |
| `max_seconds` | Stops after the update that passes this time |
| `weights` | How many times each observation counts |
| `validation` | Data by which the best model is picked |
| `progress` | Whether to draw a bar, or an `IO` for it; by default, if `stderr` is a terminal |
| `callback` | Gets a [`Progress`](@ref) after each update and at the end, and may return `:stop` |
| `allreduce` | Replaces a `Vector{Float64}` by its sum over all workers, each with data of its own |
| `rank`, `num_workers` | This worker, from 0 as MPI counts, and their number |

The device's options are those of [`Evaluator`](@ref). An exception in `callback` or `allreduce` stops
training and is thrown from `fit`.
"""
fit(model::Model, @nospecialize(data); options...)::Model = fit_model(model, data, Keywords(options))

function fit_model(model::Model, @nospecialize(data), keywords::Keywords)::Model
    known = [FIT_KEYWORDS; :allreduce; TEAM_KEYWORDS]
    return train(data, model.schema, keywords, known) do table, options, device, out
        C.bspn_fit(model.handle, table, options, device, out)
    end
end

"""
    fit(data::AbstractMatrix; variables = infer_variables(data), options...) -> Model

Learns a structure, its size and its parameters, with nothing to tune. Any of the options of [`Model`](@ref)
and of `fit(model, data)` may be fixed, except those for several workers. The result is a mixture of members:
`repetitions` is their number, and `num_iter` counts each one's updates.

A matrix with more rows than columns is most likely the wrong way round. It is refused, unless `variables` or
`image` is given or `few_observations` is true.
"""
function fit(
    data::AbstractMatrix;
    variables::Union{AbstractVector{Variable},Nothing} = nothing, few_observations::Bool = false, options...,
)::Model
    keywords = Keywords(options)
    # The library checks an image's size against the number of variables.
    few_observations |= !isnothing(get(keywords, :image, nothing))
    return learn(c_variables(@something variables infer_variables(data; few_observations)), data, keywords)
end

function learn(variables::Vector{C.bspn_variable}, data::AbstractMatrix, keywords::Keywords)::Model
    @nospecialize data
    hints = structure_options(keywords)
    return train(data, nothing, keywords, [STRUCTURE_KEYWORDS; FIT_KEYWORDS]) do table, options, device, out
        C.bspn_learn(variables, length(variables), table, hints, options, device, out)
    end
end

"The model that `call(table, options, device, out)` trains. `schema` is that of the cells that it takes."
function train(
    call::Function, data, schema::Union{Schema,Nothing}, keywords::Keywords, known::Vector{Symbol},
)::Model
    @nospecialize call data
    given(name::Symbol) = get(keywords, name, nothing)
    callbacks = Callbacks(:allreduce in known ? given(:allreduce) : nothing)
    options = linked_options(callbacks, keywords)
    table, weights, validation, device = prepare_together(callbacks, options) do
        refuse_unknown(keywords, known)
        set_fields!(options, resolve_names!(keywords, schema), [EM_KEYWORDS; LOOP_KEYWORDS])
        callbacks.callback, callbacks.bar = given(:callback), progress_bar(given(:progress))
        cells, held_out = cells_of(data, schema), cells_of(given(:validation), schema)
        input(cells), weights_for(cells, given(:weights)), input(held_out), device_options(keywords)
    end
    model = GC.@preserve weights validation begin
        options.row_weights = weights isa Ptr ? weights : pointer(weights)
        options.validation = Base.unsafe_convert(Ptr{C.bspn_matrix}, validation)
        calling_back(() -> new_model(out -> call(table, options, device, out)), callbacks)
    end
    callbacks.was_interrupted && @warn "Training was interrupted; this is the best model so far."
    return model
end

progress_bar(io::IO)::ProgressBar = ProgressBar(io)
progress_bar(is_wanted::Bool)::Union{ProgressBar,Nothing} = is_wanted ? ProgressBar(stderr) : nothing
progress_bar(::Nothing)::Union{ProgressBar,Nothing} = progress_bar(stderr isa Base.TTY)
