// Models: who owns them, what they hold, and their files.
#include "check.hpp"

#include <cstring>
#include <fstream>

template <class... T>
constexpr bool are_move_only =
    ((std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T> &&
      !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>) &&
     ...);
static_assert(are_move_only<Model, Builder, Evaluator, Trainer>);
static_assert(std::is_nothrow_copy_constructible_v<Error>);

static void owners_move_lend_and_adopt() {
    Model first = two_bits();
    const Model clone = first.clone();
    Model second = std::move(first);
    // cppcheck-suppress accessMoved
    REFUSED(ARGUMENT, "model", first.to_bytes());
    first = Model(second.release());
    CHECK(!second.get() && first.to_bytes() == clone.to_bytes());
}

static void new_parameters_make_a_new_model() {
    const Model model = two_bits(), changed = model.with_parameters(model.root(), {4, 3, 2, 1});
    CHECK(near(model.parameters(model.root()), {0.1, 0.2, 0.3, 0.4}));
    CHECK(near(changed.parameters(changed.root()), {0.4, 0.3, 0.2, 0.1}));
}

static void a_ready_made_structure_follows_its_options() {
    const uint8_t rows[][3] = {{0, 1, 2}, {1, 3, 0}, {1, 2, 7}};
    for (uint32_t structure : {uint32_t{BSPN_STRUCTURE_RANDOM_TREES},
                               uint32_t{BSPN_STRUCTURE_HIDDEN_CHOW_LIU}, uint32_t{BSPN_STRUCTURE_CHAIN}}) {
        StructureOptions options;
        options.structure = structure;
        options.width = 5;
        const Model model({categorical(2), binomial(4), poisson()}, rows, options);
        const std::vector<Variable> variables = model.variables();
        CHECK(model.num_variables() == 3 && model.block_width(0, 0, 0) == 5);
        CHECK(variables[1].family == BSPN_BINOMIAL && variables[1].num_values == 4);
        CHECK(variables[2].family == BSPN_POISSON);
    }
}

static void files_and_bytes_come_back() {
    const Model model = two_bits();
    model.save("modèle.bspn");
    CHECK(Model::load("modèle.bspn").to_bytes() == model.to_bytes());
    CHECK(Model::from_bytes(model.to_bytes()).parameters(2) == model.parameters(2));
    model.export_deeprob("model.json");
    const double row[][2] = {{1, 0}};
    CHECK(near(exps(Evaluator(Model::import_deeprob("model.json")).log_likelihood(row)), {0.3}));

    REFUSED(IO, "absent.bspn", Model::load("absent.bspn"));
    REFUSED(FORMAT, "", Model::from_bytes({1, 2, 3}));
    REFUSED(ARGUMENT, "NUL", model.save(std::string("a\0b", 3)));
}

static void descriptions_are_plain_text() {
    const std::string summary = two_bits().summary();
    CHECK(summary.find("sum") != std::string::npos && summary.size() == std::strlen(summary.c_str()));
    CHECK(version() == std::string(EXPECTED_VERSION));
    two_bits().export_dot("model.dot");
    std::string word;
    std::ifstream("model.dot") >> word;
    CHECK(word == "digraph");
}

void test_models() {
    RUN(owners_move_lend_and_adopt);
    RUN(new_parameters_make_a_new_model);
    RUN(a_ready_made_structure_follows_its_options);
    RUN(files_and_bytes_come_back);
    RUN(descriptions_are_plain_text);
}
