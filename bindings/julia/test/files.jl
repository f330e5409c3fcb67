folder = mktempdir()

@testset "a model file" begin
    path = joinpath(folder, "modèle.bspn")
    save_model(path, BITS)
    @test load_model(path) == read(path, Model) == BITS != CLUSTERS
    @test codeunits(sprint(write, BITS)) == read(path)
    @test thrown(() -> read(IOBuffer(read(path)[1:end-1]), Model)).code == :format
end

@testset "other programs' files" begin
    export_deeprob(joinpath(folder, "model.json"), BITS)
    @test logpdf(import_deeprob(joinpath(folder, "model.json")), STATES) ≃ logpdf(BITS, STATES)
    export_dot(joinpath(folder, "model.dot"), BITS)
    @test contains(read(joinpath(folder, "model.dot"), String), "digraph")
end

@testset "copies outlive the original" begin
    original = libspn_example()
    serialize(joinpath(folder, "models"), [original, original])
    copies = [deepcopy([original, original]); deserialize(joinpath(folder, "models"))]
    @test copies[1] === copies[2] !== original
    finalize(original.handle)
    @test all(model -> logpdf(model, STATES) == logpdf(BITS, STATES), copies)
    @test_throws "cannot be copied" deepcopy(Evaluator(BITS))
    @test_throws "cannot be copied" serialize(devnull, Trainer(BITS))
end
