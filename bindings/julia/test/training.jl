total(model::Model) = sum(logpdf(model, SAMPLES))
uniform = with_parameters(BITS, 7, ones(8))
full_batch = (; batch_fraction = 1, step_size = 1, pseudocount = 0, init = :keep)

@testset "fit with nothing to tune" begin
    data = rand(Xoshiro(2), CLUSTERS, 500)
    model = fit(data)
    @test variables(model) == infer_variables(data) == [Variable(:categorical, 2), Variable(:histogram)]
    @test isapprox(sum(logpdf(model, data)), sum(logpdf(CLUSTERS, data)); rtol = 0.1)
    listed = fill(Variable(:binomial, 2), 3)
    @test variables(fit(SAMPLES; variables = listed, structure = :chain, width = 2, num_iter = 1)) == listed
end

@testset "options reach the library" begin
    trained = fit(uniform, SAMPLES; num_iter = 3, full_batch...)
    @test total(trained) > total(uniform)
    @test trained != fit(uniform, SAMPLES; num_iter = 3, full_batch..., method = :hard_em)
    weights = [count(==(state), eachcol(SAMPLES)) for state in eachcol(STATES)]
    @test parameters(fit(uniform, STATES; weights, num_iter = 3, full_batch...), 4) ≃ parameters(trained, 4)
end

@testset "images and classes" begin
    pixels = rand(Xoshiro(3), 0:1, 6, 200)
    data = [pixels[1:1, :] .⊻ pixels[2:2, :]; pixels]
    model = Model(infer_variables(data); structure = :quad_tree, image = (3, 2), class_variable = 1)
    trained = fit(model, data; method = :discriminative, target_variable = 1, dropout = 0, num_iter = 100)
    @test [argmax(classes) - 1 for classes in eachcol(posterior(trained, data, 1))] == data[1, :]
    @test_throws "class_variable: variable 8 does not exist" Model(variables(model); class_variable = 8)
    @test_throws "are 1, 3 and 2" Model(variables(model); image = (2, 3, 1))
    @test_throws ArgumentError Model(variables(model); image = 6)
end

@testset "progress" begin
    reports, bar = Progress[], IOBuffer()
    callback(report) = (GC.gc(false); push!(reports, report))
    model = fit(uniform, SAMPLES; num_iter = 3, validation = Array{Int16}(STATES), callback, progress = bar)
    @test [report.iteration for report in reports] == [1, 2, 3, 3]
    @test [report.state for report in reports] == [:running, :running, :running, :stopped_iterations]
    @test reports[end].validation_log_likelihood ≃ sum(logpdf(model, STATES)) / 8
    @test contains(String(take!(bar)), r"\r\[={20}\] 3/3 .* batch -\d.* validation -\d.*\n$")
end

@testset "a callback stops training" begin
    callback(report) = report.iteration == 2 ? :stop : nothing
    @test fit(uniform, SAMPLES; num_iter = 99, callback, full_batch...) ==
          fit(uniform, SAMPLES; num_iter = 2, full_batch...)
    calls = Ref(0)
    @test_throws DomainError fit(uniform, SAMPLES; callback = _ -> throw(DomainError(calls[] += 1)))
    @test calls[] == 1
end

# The signal is handled on a thread of its own, so it comes at any point of the training loop.
Sys.isunix() && @testset "Ctrl-C stops training" begin
    states = Symbol[]
    function callback(report)
        push!(states, report.state)
        report.iteration == 2 && report.state == :running && @ccall kill(getpid()::Cint, 2::Cint)::Cint
    end
    Base.exit_on_sigint(false)
    endless = (; num_iter = 10^9, max_seconds = 20)
    model = @test_logs (:warn, r"interrupted") fit(uniform, SAMPLES; endless..., callback)
    Base.exit_on_sigint(!isinteractive())
    @test states[end] == :stopped_cancelled
    @test isfinite(total(model))
end

@testset "a trainer takes fit's steps" begin
    trainer = Trainer(uniform; pseudocount = 0, init = :keep)
    @test accumulate_statistics!(trainer, SAMPLES[:, 1:50]) ≃ sum(logpdf(uniform, SAMPLES[:, 1:50])) / 50
    @test_throws BlockSPNError accumulate_statistics!(trainer, SAMPLES .+ 1)
    accumulate_statistics!(trainer, [SAMPLES[:, 51:end] STATES]; weights = [ones(150); zeros(8)])
    model = Model(update!(trainer))
    close(trainer)
    @test parameters(model, 4) ≃ parameters(fit(uniform, SAMPLES; num_iter = 1, full_batch...), 4)
    @test_throws "closed" update!(trainer)
end
