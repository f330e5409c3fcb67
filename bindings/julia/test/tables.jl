"The path of a new file with this text."
file_of(text) = (path = tempname(); write(path, text); path)
kinds(table) = [column.kind for column in schema(table)]

@testset "columns come back with their values and types" begin
    # Nine rows cross a byte of the bitmaps.
    gappy(values) = [values[1:7]; missing; values[9]]
    columns = (
        small = Int8.(-4:4), single = Float32.(0.5:8.5), count = gappy(collect(2:10)),
        huge = collect(typemax(Int64) .- (0:8)), is_odd = gappy(collect(isodd.(1:9))),
        bit = [0, 1, 1, 0, 0, 1, 0, 0, 1],
        text = gappy(["", "NA", "é🐧", "b", "a", "a,\"b\"", "=1+1", "", "z"]),
        day = gappy(Date(1969, 12, 28) .+ Day.(0:8) |> collect),
        time = collect(DateTime(1969, 12, 31, 23, 59, 59, 996) .+ Millisecond.(0:8)),
    )
    table = Table(columns)
    @test kinds(table) == [:number, :number, :number, :label, :boolean, :boolean, :label, :date, :timestamp]
    back = NamedTuple(table)
    @test typeof(back) == typeof(columns)
    @test all(name -> isequal(back[name], columns[name]), collect(keys(columns)))
    @test size(table) == (9, 9) && size(table[2:1, :]) == (0, 9)
    @test table[end, :].day == Date(1970, 1, 5) && table[[3, 1], :]."text" == ["é🐧", ""]
    @test_throws "never changes" table.small[1] = 0
end

@testset "other vectors are converted, or refused by name" begin
    table = Table((a = Any[1, 2.5, missing], b = [:x, :y, :x], c = 3:5, d = [missing, missing, missing]))
    @test isequal(table.a, [1, 2.5, missing]) && all(ismissing, table.d)
    @test table.b == ["x", "y", "x"] && table.c == 3:5
    @test_throws "column \"a\" holds Any" Table((; a = Any[1, "x"]))
    @test_throws "column \"b\" has 1 rows, but \"a\" has 2" Table((a = [1, 2], b = [1]))
    @test_throws "column \"b\" is a Int64, not a vector" Table((a = [1, 2], b = 1))
    @test_throws "not a named tuple of columns" fit("data.csv")
end

# Other languages' categorical columns reach Julia in a model's schema.
@testset "dictionaries are read" begin
    (; Roots, arrow_field, arrow_array, arrow_buffers, rooted) = BlockSPN
    roots = Roots()
    function with_dictionary(item, entries)
        part(name) = name == :dictionary ? rooted(roots, [entries]) : getfield(item, name)
        return typeof(item)(map(part, propertynames(item))...)
    end
    codes, entries = arrow_buffers(:a, [1, missing, 0], false), arrow_buffers(:a, ["y", "x"], false)
    field = with_dictionary(arrow_field(roots, codes[1], :a), arrow_field(roots, entries[1], :a))
    array = with_dictionary(arrow_array(roots, 3, codes[2]), arrow_array(roots, 2, entries[2]))
    table = BlockSPN.import_batch(roots, [field], [array], C_NULL)
    @test schema(table)[:a].labels == ["y", "x"] && isequal(table.a, ["x", missing, "y"])
end

@testset "CSV files" begin
    path = file_of("1|01/02/2020|1,500|-9\n2|03/04/2020|2,250|7\n")
    options = (separator = '|', header = false, date_order = :day_first, decimal = ',', missing = "-9")
    table = read_csv(path; options..., labels = [:column_1])
    @test kinds(table) == [:label, :date, :number, :number]
    write_csv(path, table)
    @test readlines(path)[2:end] == ["1,2020-02-01,1.5,", "2,2020-04-03,2.25,7"]
    @test kinds(read_csv(path, schema(table))) == kinds(table)
    @test_throws "option date_order" read_csv(file_of("day\n01/02/2020\n"))
    @test_throws "line 42, column \"b\": \"row 1\"" read_csv(file_of("a,b\n" * "1,2\n"^40 * "1,row 1\n"))
end

@testset "columns are selected, retyped, flagged and shown" begin
    table = flag_gaps(select_columns((a = [7, 8], b = [missing, 2.5], c = [1, 2]), "b", :a => :label))
    @test schema(table) == [
        Column(:b, :number), Column(:a, :label, [7, 8]), Column("b IS NULL", :gap_flag, ["false", "true"]),
    ]
    @test propertynames(table) == [:b, :a] && table."b IS NULL" == [true, false]
    @test repr(schema(table)[:a]) == "Column(:a, :label, [\"7\", \"8\"])"
    @test repr("text/plain", table) == """
        Table(2 rows, 2 columns, 1 gap flag)
                b  a
           number  label
          missing  7
              2.5  8"""
    @test_throws "no column is named \"rows\"" select_columns(table, :rows)
    wrong = (b = ["1", "row 0"], a = [7, 7])
    @test_throws "row 2, column 1 (\"b\"): \"row 0\" is not a number" Table(wrong, schema(table))
    @test_throws BoundsError table[3, :]
end

@testset "a schema outlives its table" begin
    own = schema(Table((; a = ["x", "y"])))
    GC.gc(false)
    @test own[1].labels == ["x", "y"]
end

@testset "a DateTime is in UTC where its column has a time zone" begin
    zoned = Schema([Column(:at, :timestamp; time_zone = "Asia/Tokyo")])
    @test zoned[1].time_zone == "Asia/Tokyo"
    @test BlockSPN.encode(zoned, (; at = [DateTime(1970, 1, 2)])) == [86400;;]
    @test BlockSPN.encode(zoned, (; at = DateTime(1970, 1, 2))) == [86400]
    @test BlockSPN.decode(zoned, [86400.0]) == (; at = DateTime(1970, 1, 2))
end

@testset "a matrix the wrong way round is refused" begin
    data = randn(Xoshiro(1), 344, 4)
    @test_throws "344 variables and 4 observations" fit(data)
    @test_throws DimensionMismatch infer_variables(data)
    @test num_variables(fit(data[1:5, :]; few_observations = true, repetitions = 1, num_iter = 1)) == 5
end
