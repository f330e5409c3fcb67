@testset "threads share a model and an evaluator while garbage is collected" begin
    expected, evaluator = logpdf(BITS, SAMPLES), Evaluator(BITS)
    tasks = map(1:4) do _
        Threads.@spawn all(1:40) do round
            round % 10 == 0 && GC.gc(false)
            # Nothing but the call refers to the copies.
            of_copies = logpdf(copy(BITS), copy(SAMPLES))
            of_copies == logpdf(BITS, SAMPLES) == logpdf(evaluator, SAMPLES) == expected
        end
    end
    GC.gc()
    @test all(fetch, tasks)
end

Threads.nthreads() > 1 && @testset "a long call does not hold up the collector" begin
    square = zeros(Float32, 64, 64)
    log_matmul(square, square; threads = 1)
    # The call must outlast several collections on any machine.
    for side in 2 .^ (9:13)
        large, stage = zeros(Float32, side, side), Threads.Atomic{Int}(0)
        task = Threads.@spawn (stage[] = 1; log_matmul(large, large; threads = 1); stage[] = 2)
        global collections = 0
        while stage[] < 2 && !istaskdone(task)
            stage[] == 0 ? yield() : (GC.gc(false); collections += 1)
        end
        wait(task)
        collections >= 20 && break
    end
    @test collections >= 20
end

@testset "dropped models do not pile up" begin
    forgotten = map(1:100) do _
        model = copy(BITS)
        logpdf(model, STATES)
        WeakRef(model)
    end
    @test count(reference -> !isnothing(reference.value), forgotten) < 50
end
