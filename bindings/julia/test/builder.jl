@testset "LibSPN's example" begin
    @test sum(exp, logpdf(BITS, STATES)) ≃ 1
    @test (num_variables(BITS), num_layers(BITS), root_layer(BITS), num_parameters(BITS)) == (3, 7, 7, 40)
    @test variables(BITS) == fill(Variable(:indicator, 2), 3)
    @test layer_kind.(BITS, 1:7) ==
          [:leaves, :decompositions, :permute_product, :sum, :permute_product, :merge_decomps, :root_sum]
    @test layer_inputs(BITS, 4) == [3]
    @test layer_grid(BITS, 2) == (4, 2)
    @test [block_scope(BITS, 2, scope, 2) for scope in 1:4] == [[], [2], [1], [3]]
    @test block_width(BITS, 3, 2, 1) == 4
    @test vec(sum(reshape(parameters(BITS, 4), 2, 4, 2, 2); dims = 2)) ≃ ones(8)
end

@testset "new parameters make a new model" begin
    @test parameters(with_parameters(CLUSTERS, 4, [4, 1]), 4) ≃ [0.8, 0.2]
    @test parameters(CLUSTERS, 4) ≃ [0.25, 0.75]
end

@testset "the other layers" begin
    builder = Builder([fill(Variable(:categorical, 2), 2); Variable(:indicator, 2)]; seed = 3)
    orders = add_decompositions!(builder, add_leaves!(builder, 1:2; num_components = 3), 2)
    swapped = add_selection!(builder, [orders=>2 orders=>1; orders=>4 orders=>3])
    mixed = add_mixture!(builder, [add_reduce_product!(builder, layer, 2) for layer in (orders, swapped)], 2)
    stacked = add_stack!(builder, [add_selection!(builder, [mixed => index]) for index in 1:2])
    model = Model(builder, add_class_root!(builder, stacked, 3))
    @test sum(exp, logpdf(model, STATES)) ≃ 1
    @test block_scope(model, swapped, 2, 1) == block_scope(model, orders, 2, 2)
    @test layer_inputs(model, stacked) == [stacked - 2, stacked - 1]
    @test layer_kind(model, root_layer(model)) == :class_root
end

@testset "ready-made structures" begin
    bits = fill(Variable(:categorical, 2), 3)
    structures = [:random_trees, :hidden_chow_liu, :chain]
    models = [Model(bits, SAMPLES; structure, width = 2) for structure in structures]
    @test all(model -> sum(exp, logpdf(model, STATES)) ≃ 1, models)
    @test models[1] != models[3]
    @test_throws "data is needed" Model(bits; structure = :hidden_chow_liu)
    @test Model(bits; seed = 1) == Model(bits; seed = 1) != Model(bits; seed = 2)
end

@testset "show" begin
    @test repr(BITS) == "Model(3 variables, 7 layers, 40 parameters)"
    @test repr.(variables(CLUSTERS)) == ["Variable(:indicator, 2)", "Variable(:gaussian)"]
    table = repr("text/plain", CLUSTERS)
    @test contains(table, "the root is layer 4")
    @test contains(table, r"^ +1  leaves +\[1, 1\]"m)
    @test contains(table, r"^ +3  product +1(-|, )2 +\[1, 1\]"m)
    rows = filter(contains('['), split(repr("text/plain", Model(fill(Variable(:poisson), 20))), '\n'))
    @test parse.(Int, first.(split.(rows))) == eachindex(rows)
    @test allequal(findfirst('[', row) for row in rows)
end
