# Reports on training, and the bar that shows them.

"""
    Progress

What the `callback` of [`fit`](@ref) receives. Log-likelihoods are weighted means per observation.

| Field | Meaning |
|:--|:--|
| `iteration` | Updates made so far |
| `num_iter` | Updates requested, or `nothing` |
| `best_iteration` | The update with the best model by validation, or else the latest |
| `batch_log_likelihood` | Of the latest batch, before its update |
| `validation_log_likelihood` | The latest measurement, or `nothing` |
| `seconds` | Since training began |
| `state` | `:running`; at last `:stopped_iterations`, `:stopped_converged`, `:stopped_time` or `:stopped_cancelled` |
"""
struct Progress
    iteration::Int
    num_iter::Union{Int,Nothing}
    best_iteration::Int
    batch_log_likelihood::Float64
    validation_log_likelihood::Union{Float64,Nothing}
    seconds::Float64
    state::Symbol
end

Progress(report::C.bspn_progress) = Progress(
    report.iteration,
    report.num_iter == 0 ? nothing : Int(min(report.num_iter, typemax(Int))),
    report.best_iteration,
    report.batch_log_likelihood,
    isnan(report.validation_log_likelihood) ? nothing : report.validation_log_likelihood,
    report.seconds,
    name_of(C.STATE, report.state),
)

const BAR_WIDTH = 20
const SECONDS_BETWEEN_DRAWINGS = 0.1

"One line of a terminal, drawn over as training goes on."
mutable struct ProgressBar
    const io::IO
    drawn_at::Float64
    width::Int
end

ProgressBar(io::IO) = ProgressBar(io, -Inf, 0)

function draw!(bar::ProgressBar, progress::Progress)::Nothing
    is_last = progress.state != :running
    is_last || progress.seconds - bar.drawn_at >= SECONDS_BETWEEN_DRAWINGS || return nothing
    # A line that wrapped could not be drawn over.
    line = first(progress_line(progress), displaysize(bar.io)[2]::Int - 1)
    print(bar.io, string('\r', rpad(line, bar.width), is_last ? "\n" : ""))
    flush(bar.io)
    bar.drawn_at, bar.width = progress.seconds, length(line)
    return nothing
end

function progress_line(progress::Progress)::String
    (; iteration, num_iter, validation_log_likelihood) = progress
    parts = if isnothing(num_iter)
        ["update $iteration"]
    else
        done = BAR_WIDTH * iteration ÷ num_iter
        ["[$(rpad("="^done, BAR_WIDTH))] $iteration/$num_iter"]
    end
    push!(parts, "$(round(progress.seconds; digits = 1)) s")
    push!(parts, "batch $(round(progress.batch_log_likelihood; digits = 3))")
    isnothing(validation_log_likelihood) ||
        push!(parts, "validation $(round(validation_log_likelihood; digits = 3))")
    return join(parts, "  ")
end
