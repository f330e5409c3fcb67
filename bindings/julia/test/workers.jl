"The results, or exceptions, of `work(team)` on two tasks that sum through channels."
function on_two_workers(@nospecialize(work))::Vector{Any}
    inboxes = [Channel{Vector{Float64}}(Inf) for _ in 1:2]
    tasks = map(0:1) do rank
        function allreduce(values::Vector{Float64})
            put!(inboxes[2-rank], copy(values))
            values .+= take!(inboxes[1+rank])
        end
        Threads.@spawn try
            work((; allreduce, rank, num_workers = 2))
        catch exception
            exception
        end
    end
    timedwait(() -> all(istaskdone, tasks), 60; pollint = 0.01) == :ok || error("a worker hangs")
    return map(fetch, tasks)
end

shards = [SAMPLES[:, 1:30], SAMPLES[:, 31:end]]
one_step = (; num_iter = 1, batch_fraction = 1, step_size = 1, pseudocount = 0)
alone = fit(BITS, SAMPLES; one_step...)

@testset "workers train as one" begin
    models = on_two_workers(team -> fit(BITS, shards[team.rank+1]; one_step..., team...))
    @test models[1] == models[2]
    @test parameters(models[1], 4) ≃ parameters(alone, 4)
end

@testset "a trainer keeps its allreduce alive" begin
    models = on_two_workers() do team
        trainer = Trainer(BITS; pseudocount = 0, team..., allreduce = sums -> team.allreduce(sums))
        accumulate_statistics!(trainer, shards[team.rank+1])
        GC.gc()
        Model(update!(trainer))
    end
    @test models[1] == models[2]
    @test parameters(models[1], 4) ≃ parameters(alone, 4)
end

@testset "a mistake that Julia finds on one worker ends both" begin
    errors = on_two_workers(team -> fit(BITS, shards[team.rank+1]; weights = ones(30), team...))
    @test errors[1].message == "worker 1: its call threw an exception" && errors[2] isa DimensionMismatch
    errors = on_two_workers(team -> Trainer(BITS; method = [:soft, :em][team.rank+1], team...))
    @test errors[1] isa ArgumentError && errors[2] isa BlockSPNError
end

@testset "an exception in allreduce is thrown again" begin
    @test_throws EOFError fit(BITS, SAMPLES; allreduce = _ -> throw(EOFError()))
    @test_throws DimensionMismatch Trainer(BITS; allreduce = empty!)
    trainers = Trainer[]
    push!(trainers, Trainer(BITS; allreduce = _ -> foreach(close, trainers)))
    @test_throws "its own allreduce" update!(only(trainers))
end
