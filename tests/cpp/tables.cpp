// Schemas, tables, and the queries that take and return tables.
#include "arrow.h"
#include "check.hpp"

static_assert(!std::is_convertible_v<const Table &, View>);

static Schema small_schema() {
    return Schema({{"kind", BSPN_COLUMN_LABEL, {"cat", "dog"}},
                   {"weight"},
                   {"seen", BSPN_COLUMN_TIMESTAMP, {}, "UTC"}});
}

static void a_schema_gives_back_its_columns() {
    const Schema schema = small_schema();
    CHECK(schema.size() == 3 && schema.find("seen") == 2 && schema.column(2).time_zone == "UTC");
    CHECK(schema.column(0).name == "kind" &&
          schema.column(0).labels == std::vector<std::string>{"cat", "dog"});
    CHECK(schema.column(1).kind == BSPN_COLUMN_NUMBER && schema.column(1).time_zone.empty());
    CHECK(schema.encode(0, std::string_view("dogs", 3)) == 1 && std::isnan(schema.encode(1, {})));
    CHECK(schema.decode(0, 2) == "(other)" && schema.decode(1, MISSING).empty());
    REFUSED(ARGUMENT, "\"size\"", schema.find("size"));
    REFUSED(ARGUMENT, "name contains a NUL", schema.find(std::string("kind\0s", 6)));
    REFUSED(ARGUMENT, "a label contains a NUL",
            Schema({{"kind", BSPN_COLUMN_LABEL, {std::string(1, '\0')}}}));
}

static void a_schema_outlives_its_table_and_model() {
    const Schema of_table = pets().schema();
    CHECK(of_table.column(1).name == "kind");
    const Schema bits({{"a", BSPN_COLUMN_BOOLEAN}, {"b", BSPN_COLUMN_BOOLEAN}});
    const Schema of_model = two_bits().with_schema(bits).schema();
    CHECK(of_model.find("b") == 1);
    CHECK(!two_bits().with_schema(bits).with_schema({}).has_schema());
    REFUSED(ARGUMENT, "the model has no schema", two_bits().schema());
}

static void cells_are_read_by_name() {
    const double cells[][3] = {{1, 20.5, 60}, {0, MISSING, MISSING}};
    const Table table(small_schema(), cells);
    CHECK(table.rows() == 2 && table.cells().cols() == 3 && table.cell(0, "weight") == 20.5);
    CHECK(table.text(0, "kind") == "dog" && table.text(0, "seen") == "1970-01-01 00:01:00Z");
    CHECK(table.text(1, "weight").empty() && table.flag_gaps().cell(1, "weight IS NULL") == 1);
    REFUSED(ARGUMENT, "row 2 does not exist", table.cell(2, "kind"));

    const Table chosen = table.select({"weight", "kind"}, {BSPN_COLUMN_LABEL, BSPN_COLUMN_LABEL});
    CHECK(chosen.schema().column(0).labels == std::vector<std::string>{"20.5"});
    CHECK(table.select({"weight", "kind"}).schema().column(0).kind == BSPN_COLUMN_NUMBER);
    REFUSED(ARGUMENT, "kinds has 1 elements, not 2", table.select({"weight", "kind"}, {BSPN_COLUMN_LABEL}));
}

static void files_take_options_and_a_schema() {
    const Table table = pets();
    CHECK(table.schema().column(4).kind == BSPN_COLUMN_LABEL);
    table.write_csv("copy.csv");
    CsvOptions options;
    options.missing = "dog";
    const Table copy = Table::read_csv("copy.csv", options);
    CHECK(copy.rows() == 240 && copy.text(0, "kind") == "cat" && copy.text(1, "kind").empty());
    const Schema kinds({{"kind", BSPN_COLUMN_LABEL, {"newt", "dog"}}});
    CHECK(Table::read_csv("copy.csv", kinds).cell(0, "kind") == 2);
    REFUSED(IO, "absent.csv", Table::read_csv("absent.csv"));
}

static void arrow_gives_the_table_back() {
    ArrowArrayStream stream{};
    pets().to_arrow(&stream);
    CHECK(Table::from_arrow(&stream).text(7, "kind") == "newt" && !stream.release);
    pets().to_arrow(&stream);
    REFUSED(DATA, "seen", Table::from_arrow(&stream, small_schema()));
    CHECK(!stream.release);
}

static void queries_take_and_return_tables() {
    const Table table = pets();
    Evaluator evaluator(model_of_pets());
    const Table reordered = table.select({"is chipped at the vet", "postcode", "born", "weight", "kind"});
    CHECK(evaluator.log_likelihood(reordered) == evaluator.log_likelihood(table));
    REFUSED(DATA, "weight", evaluator.log_likelihood(table.select({"kind", "born"})));

    const Table filled = evaluator.impute(table);
    CHECK(filled.cell(0, "weight") <= 5 && filled.cell(1, "weight") >= 20);
    CHECK(filled.text(7, "id") == "p7" && filled.text(7, "kind") == "newt");

    // A weight that no other cell could explain.
    const auto *first = static_cast<const double *>(table.cells().get()->data);
    std::vector<double> cells(first, first + 240 * 6);
    cells[11 * 6 + 2] = 5000;
    const std::vector<Anomaly> odd = evaluator.oddest(Table(table.schema(), {cells, 6}), 2);
    CHECK(odd.size() == 2 && odd[0].score > odd[1].score);
    CHECK(odd[0].row == 11 && odd[0].column == "weight" && odd[0].cell == "5000");
    CHECK(evaluator.oddest(table, 1000).size() == 240 && evaluator.oddest(table, 0).empty());

    const Table samples = evaluator.sample(1000, 1);
    size_t gaps = 0;
    for (size_t row = 0; row < samples.rows(); row++) gaps += samples.text(row, "weight").empty();
    CHECK(samples.rows() == 1000 && gaps > 200 && gaps < 300);
    const Table none = evaluator.sample(0, 1);
    CHECK(evaluator.impute(none).rows() == 0 && evaluator.oddest(none, 1).empty());
    REFUSED(MEMORY, "too many rows", evaluator.sample(SIZE_MAX / 2, 1));
}

static void a_guilty_cell_keeps_its_own_label() {
    const Schema known({{"kind", BSPN_COLUMN_LABEL, {"cat"}}, {"chipped", BSPN_COLUMN_BOOLEAN}});
    const Model model = Builder({indicator(2), indicator(2)})
                            .leaves()
                            .permute_product(2)
                            .root_sum()
                            .set_parameters({999, 999, 1, 1})
                            .build();
    const double cells[][2] = {{1, 1}, {0, 0}, {MISSING, MISSING}};
    const Table table(
        Schema({{"chipped", BSPN_COLUMN_BOOLEAN}, {"kind", BSPN_COLUMN_LABEL, {"newt", "cat"}}}), cells);
    const std::vector<Anomaly> odd = Evaluator(model.with_schema(known)).oddest(table, 3);
    CHECK(odd.size() == 2 && odd[0].row == 1 && odd[0].column == "kind" && odd[0].cell == "newt");
}

static void learning_a_table_takes_the_options() {
    FitOptions options;
    options.progress = [](const Progress &) -> bool { throw std::logic_error("stop"); };
    CHECK(thrown_by<std::logic_error>([&] { (void)learn(pets(), {}, options); }).has_value());
    options.row_weights = {1, 2};
    REFUSED(ARGUMENT, "row_weights has 2 elements, not 240", learn(pets(), {}, options));
}

void test_tables() {
    RUN(a_schema_gives_back_its_columns);
    RUN(a_schema_outlives_its_table_and_model);
    RUN(cells_are_read_by_name);
    RUN(files_take_options_and_a_schema);
    RUN(arrow_gives_the_table_back);
    RUN(queries_take_and_return_tables);
    RUN(a_guilty_cell_keeps_its_own_label);
    RUN(learning_a_table_takes_the_options);
}
