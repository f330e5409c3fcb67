// Records and conditions, whose fields go by name.
#include "check.hpp"

static void a_record_scores_as_its_row_of_the_table() {
    const Table table = pets();
    const Model model = model_of_pets();
    Evaluator evaluator(model);
    const std::vector<double> expected = evaluator.log_likelihood(table);
    Record record(model.schema());
    // These rows have gaps that come and go, and a label that the model pools.
    for (size_t row = 0; row < 20; row++) {
        for (uint32_t place = 0; place < table.schema().size(); place++) {
            const std::string name = table.schema().column(place).name;
            if (record.has(name)) record.set(name, table.text(row, name));
        }
        CHECK(near({evaluator.log_likelihood(record)}, {expected[row]}));
    }
}

static void a_record_takes_numbers_and_sets_its_flags() {
    const Schema schema(
        {{"size IS NULL", BSPN_COLUMN_GAP_FLAG}, {"size"}, {"zone", BSPN_COLUMN_LABEL, {"1", "0"}}});
    Record record(schema);
    const auto *cells = static_cast<const double *>(record.cells().get()->data);
    CHECK(cells[0] == 1 && std::isnan(cells[1]) && std::isnan(cells[2]));
    record.set("size", 2.5).set("zone", 0);
    CHECK(near({cells, 3}, {0, 2.5, 1}));

    REFUSED(DATA, "\"big\" is not a number", record.set("size", "big"));
    REFUSED(ARGUMENT, "\"sise\"", record.set("sise", 1));
    REFUSED(ARGUMENT, "is a gap flag", record.set("size IS NULL", 1));
    REFUSED(ARGUMENT, "holds labels", record.set("zone", 0.5));
    CHECK(near({cells, 3}, {0, 2.5, 1}));

    CHECK((record.set("size", MISSING), cells[0] == 1));
    CHECK((record.set("size", "3").clear(), cells[0] == 1 && std::isnan(cells[2])));
}

static Model two_answers(const std::vector<std::string> &labels) {
    return two_bits().with_schema(Schema({{"a", BSPN_COLUMN_LABEL, labels}, {"b", BSPN_COLUMN_BOOLEAN}}));
}

static void fields_for_other_labels_are_refused() {
    Evaluator evaluator(two_answers({"no", "yes"}));
    Record record(two_answers({"no", "yes"}).schema());
    CHECK(near({evaluator.log_likelihood(record.set("a", "yes").set("b", false))}, {std::log(0.3)}));
    evaluator.set_model(two_answers({"yes", "no"}));
    REFUSED(ARGUMENT, "not the model's", evaluator.log_likelihood(record));
    REFUSED(ARGUMENT, "not the model's", evaluator.probability(Where(record.schema())));
    evaluator.set_model(two_bits());
    REFUSED(ARGUMENT, "no schema", evaluator.log_likelihood(record));

    Evaluator adopted(evaluator.release());
    REFUSED(ARGUMENT, "until set_model", adopted.log_likelihood(record));
    adopted.set_model(two_answers({"no", "yes"}));
    CHECK(near({adopted.log_likelihood(record)}, {std::log(0.3)}));
}

static void conditions_select_their_share() {
    const Model model = model_of_pets();
    Evaluator evaluator(model);
    const auto all = [&] { return Where(model.schema()); };
    const auto selects = [&](const Where &where, double share) {
        return std::abs(evaluator.probability(where) - share) < 0.03;
    };
    CHECK(selects(all(), 1));
    CHECK(selects(all().equals("kind", "cat"), 0.5));
    CHECK(selects(all().equals("postcode", 10115), 0.2));
    CHECK(selects(all().at_least("weight", 10), 0.375));
    CHECK(selects(all().at_least("born", "2020-01-03").at_most("born", "2020-01-05"), 0.3));
    CHECK(selects(all().at_least("weight", 10).at_least("weight", 0), 0.375));
    CHECK(selects(all().is_null("weight"), 0.25) && selects(all().is_not_null("weight"), 0.75));
    CHECK(evaluator.probability(all().equals("kind", "cat").equals("kind", "dog")) == 0);
    CHECK(evaluator.probability(all().is_null("weight").at_least("weight", 0)) == 0);

    REFUSED(ARGUMENT, "ask is_null", all().equals("weight", "NA"));
    REFUSED(ARGUMENT, "no order", all().at_least("kind", "cat"));
    REFUSED(ARGUMENT, "no gap flag", all().is_null("kind"));
}

void test_fields() {
    RUN(a_record_scores_as_its_row_of_the_table);
    RUN(a_record_takes_numbers_and_sets_its_flags);
    RUN(fields_for_other_labels_are_refused);
    RUN(conditions_select_their_share);
}
