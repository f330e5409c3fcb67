# Juniors are in their twenties, and seniors in their fifties. A quarter have left. One lives in a rare town.
people = (
    name = ["person $row" for row in 1:400],
    grade = [isodd(row) ? "junior" : "senior" for row in 1:400],
    age = [(isodd(row) ? 20 : 50) + row ÷ 2 % 10 for row in 1:400],
    town = [row == 1 ? "Ely" : ("Bath", "Hull", "York")[row%3+1] for row in 1:400],
    left = [row % 16 < 4 ? Date(2020, 1, row % 7 + 1) : missing for row in 1:400],
)
staff_table = flag_gaps(people)
staff_model = fit(staff_table; class_variable = :grade, validation = people, repetitions = 1)
newcomers = (
    left = [missing, Date(2020, 1, 3)], town = ["Rye", "Bath"], age = [24, missing],
    grade = [missing, "senior"], notes = [[1], [2]],
)

@testset "a model keeps its schema" begin
    @test [String(own.name) for own in schema(staff_model)] == ["grade", "age", "town", "left", "left IS NULL"]
    @test schema(read(seekstart(IOBuffer(sprint(write, staff_model))), Model)) == schema(staff_model)
    @test contains(repr("text/plain", staff_model), r"\n +1  grade .*\n +2  age ")
    @test bins(staff_model, "age") == bins(staff_model, 2)
    @test_throws "\"name\" is left out of the model" posterior(staff_model, people, :name)
    @test_throws "has no names" logpdf(with_schema(staff_model, nothing), people)

    named = with_schema(CLUSTERS, Schema([Column(:class, :label, ["near", "far"]), Column(:x, :number)]))
    @test logpdf(named, (x = 9, class = "far")) == logpdf(CLUSTERS, [1, 9])
    @test keys(posterior(named, (; x = 9), :class)) == (:near, :far)
end

@testset "tables, records and cells agree" begin
    cells = [NaN 1; 24 NaN; 3 0; NaN Dates.value(Date(2020, 1, 3) - Date(1970)); 1 0]
    @test isequal(BlockSPN.encode(staff_model, newcomers), cells)
    @test logpdf(staff_model, newcomers) == logpdf(staff_model, cells)
    @test logpdf(staff_model, people) == logpdf!(zeros(400), staff_model, staff_table)
    @test [logpdf(staff_model, staff_table[row, :]) for row in 1:5] ≃ logpdf(staff_model, people)[1:5]
    @test exp(logpdf(staff_model, (; grade = :junior))) ≈ 0.5 atol = 0.05
    (; age) = cell_log_conditionals(staff_model, newcomers)
    @test isequal(age, cell_log_conditionals(staff_model, cells)[2, :])
    @test layer_log_values(staff_model, newcomers, 1) == layer_log_values(staff_model, cells, 1)
    @test_throws "no column \"Grade\"" logpdf(staff_model, (; Grade = "junior"))
    @test_throws "no column \"age\"" logpdf(staff_model, (; grade = ["junior"]))
    @test_throws "\"old\" is not a number" logpdf(staff_model, (; age = "old"))
end

@testset "only gaps are filled" begin
    for filled in Any[impute(staff_model, newcomers), mpe(staff_model, newcomers)]
        @test keys(filled) == keys(newcomers) && filled.notes == newcomers.notes
        @test filled.town == ["Rye", "Bath"] && filled.grade == ["junior", "senior"]
        @test filled.age isa Vector{Int} && filled.age[2] in 50:59 && filled.left isa Vector{Date}
    end
    table = impute(staff_model, staff_table)
    @test table isa Table && table.name == people.name && table.town == people.town
    @test eltype(table.left) == Date
    record = impute(staff_model, (town = "Rye", age = 24, grade = missing))
    @test (record.town, record.grade, typeof(record.left)) == ("Rye", "junior", Date)
end

@testset "results have names" begin
    @test posterior(staff_model, newcomers, :grade).junior[1] > 0.99
    @test all(in(Date(2020):Day(1):Date(2020, 1, 7)), quantiles(staff_model, newcomers, :left, [0.25, 0.75]))
    @test moments(staff_model, (; grade = "senior")).mean.age ≈ 54.5 atol = 1
    (; observations, cells, oddest_column) = anomaly_scores(staff_model, (grade = "junior", age = 240))
    @test oddest_column == :age && cells.age > cells.grade && isnan(cells.town)
    @test anomaly_scores(staff_model, merge(newcomers, (; age = [24, 540]))).oddest_column[2] == :age
    @test ismissing(anomaly_scores(staff_model, (;)).oddest_column)
end

@testset "conditions" begin
    chance(conditions...; given = nothing) = probability(staff_model, conditions...; given)
    @test chance(:left => missing) ≈ 0.75 atol = 0.03
    @test chance(:left => (Date(2000), missing)) ≈ 1 - chance(:left => missing) atol = 0.01
    @test chance(:town => ["Bath", "York"]) ≈ chance(:town => "Bath") + chance(:town => "York") atol = 1e-3
    @test chance(:age => (missing, 54), :age => (50, 99)) == chance(:age => (50, 54))
    senior = chance(:age => (50, 54); given = (; grade = "senior"))
    @test senior ≈ 0.5 atol = 0.1
    batch = log_interval(staff_model, (; age = [50]), (; age = 54); given = (; grade = "senior"))
    @test batch ≃ [log(senior)]
    @test exp(log_conditional(staff_model, (; grade = "senior"), (; age = 55))) > 0.99
    @test_throws "no gap flag" chance(:age => missing)
    @test_throws "a vector lists labels" chance(:age => [20, 21])
    @test_throws "a vector lists labels" chance(:town => ("Bath", "York"))
end

@testset "samples have labels, dates and gaps" begin
    samples = rand(Xoshiro(1), staff_model, 1000)
    @test keys(samples) == (:grade, :age, :town, :left) && samples.age isa Vector{Int}
    @test eltype(samples.left) == Union{Missing,Date} && 700 < count(ismissing, samples.left) < 800
    @test rand(Xoshiro(1), staff_model, 3; given = (; town = "Rye")).town == fill("Rye", 3)
    @test rand(Xoshiro(1), staff_model; given = (; age = 55)).grade == "senior"
    @test rand(Xoshiro(1), staff_model, 2; given = (; age = [24, 55])).grade == ["junior", "senior"]
    completed = rand(Xoshiro(1), staff_model, 2; given = Table((; town = ["Rye", missing])))
    @test completed isa Table && completed.town[1] == "Rye" && eltype(completed.age) == Int
    @test_throws "2 rows for 3 samples" rand(staff_model, 3; given = (; age = [24, 55]))
end

@testset "training goes on with tables" begin
    options = (method = :discriminative, num_iter = 2)
    cells = BlockSPN.encode(staff_model, people)
    @test fit(staff_model, people; options..., target_variable = :town) ==
          fit(staff_model, cells; options..., target_variable = 3)
    trainer = Trainer(staff_model, people; init = :keep)
    @test accumulate_statistics!(trainer, people) ≃ sum(logpdf(staff_model, people)) / 400
    @test schema(Model(update!(trainer))) == schema(staff_model)
end
