// Looking into a model, and its files. Its layers are leaves, their product and a root.
#include "sweep.h"

enum { LAYERS = 3 };

static bspn_model *model, *with_bins, *made;

static void check_and_free_pair(void) {
    EXACT(score_row(made, (double[]){1, 2}), pair_log_probability(1, 2));
    bspn_model_free(made);
}

static void counts(void) {
    const bspn_model *asked = POINTER(model);
    CHECK(bspn_model_num_variables(asked) == (asked ? 2 : 0) &&
          bspn_model_num_parameters(asked) == (asked ? 7 : 0));
    CHECK(bspn_model_num_layers(asked) == (asked ? LAYERS : 0) && bspn_model_root(asked) == (asked ? 2 : 0));
}

static void model_clone(void) {
    if (accepted(bspn_model_clone(POINTER(model), POINTER(&made)))) check_and_free_pair();
}

static void variables(void) {
    bspn_variable out[2] = {{0, 0}};
    if (!accepted(bspn_model_variables(POINTER(model), POINTER(&out[0]), SIZE(2)))) return;
    CHECK(memcmp(out, PAIR_VARIABLES, sizeof out) == 0);
}

static void parameters(void) {
    double values[6] = {0}, *out = POINTER(&values[0]);
    size_t len = 99, *needed = POINTER(&len);
    bspn_layer layer = LAYER(PAIR_LEAVES, LAYERS);
    if (!accepted(bspn_model_parameters(POINTER(model), layer, out, SIZE(6), needed))) return;
    CHECK(!needed || len == (layer == PAIR_LEAVES ? 6 : 0));
    NEAR(values[5], out && layer == PAIR_LEAVES ? PAIR_PROBABILITIES[1][2] : 0, 1e-6);
}

static void with_parameters(void) {
    const double values[6] = {REAL(2), 1, 1, 1, 2, 1};
    bspn_layer layer = LAYER(PAIR_LEAVES, LAYERS);
    if (!accepted(
            bspn_model_with_parameters(POINTER(model), layer, POINTER(&values[0]), SIZE(6), POINTER(&made))))
        return;
    NEAR(exp(score_row(made, (double[]){0, 1})), values[0] / (values[0] + 2) / 2, 1e-5);
    check_and_free_model(made);
}

static void layer_kind(void) {
    const uint32_t kinds[] = {BSPN_LAYER_LEAVES, BSPN_LAYER_REDUCE_PRODUCT, BSPN_LAYER_ROOT_SUM};
    uint32_t layer = LAYER(2, LAYERS), kind = 99;
    if (accepted(bspn_model_layer_kind(POINTER(model), layer, POINTER(&kind)))) CHECK(kind == kinds[layer]);
}

static void layer_inputs(void) {
    bspn_layer layer = LAYER(2, LAYERS), below = 99, *out = POINTER(&below);
    size_t len = 99, *needed = POINTER(&len);
    if (!accepted(bspn_model_layer_inputs(POINTER(model), layer, out, SIZE(1), needed))) return;
    CHECK((!needed || len == (layer > 0)) && below == (out && layer > 0 ? layer - 1 : 99));
}

static void layer_grid(void) {
    bspn_layer layer = LAYER(2, LAYERS);
    size_t scopes = 0, decompositions = 0;
    if (!accepted(bspn_model_layer_grid(POINTER(model), layer, POINTER(&scopes), POINTER(&decompositions))))
        return;
    CHECK(scopes == (layer == PAIR_LEAVES ? 2 : 1) && decompositions == 1);
}

static void block_width(void) {
    size_t width = 0;
    if (accepted(bspn_model_block_width(POINTER(model), LAYER(0, LAYERS), SIZE(0), SIZE(0), POINTER(&width))))
        CHECK(width == 1);
}

static void block_scope(void) {
    uint32_t layer = LAYER(PAIR_LEAVES, LAYERS), columns[2] = {99, 99}, *out = POINTER(&columns[0]);
    size_t scope = SIZE(0), len = 99, *needed = POINTER(&len);
    if (!accepted(bspn_model_block_scope(POINTER(model), layer, scope, SIZE(0), out, SIZE(2), needed)))
        return;
    CHECK((!needed || len == (layer == PAIR_LEAVES ? 1 : 2)) && (!out || columns[0] == scope));
}

// Two histogram columns: the first holds 10 and 11, and the second was never observed.
static bspn_model *histogram_model(void) {
    double cells[100][2];
    for (size_t row = 0; row < LEN(cells); row++) cells[row][0] = row % 2 ? 10 : 11, cells[row][1] = NAN;
    bspn_matrix data = bspn_row_major(cells, BSPN_F64, LEN(cells), 2);
    bspn_model *untrained, *trained;
    OK(bspn_model_new((bspn_variable[]){{BSPN_HISTOGRAM, 0}, {BSPN_HISTOGRAM, 0}}, 2, NULL, NULL,
                      &untrained));
    OK(bspn_fit(untrained, &data, NULL, &device, &trained));
    bspn_model_free(untrained);
    return trained;
}

static void bins(void) {
    double edges[3] = {0}, *out = POINTER(&edges[0]), spacing = 99, *step = POINTER(&spacing);
    size_t len = 99, *needed = POINTER(&len);
    uint32_t column = LAYER(0, 2);
    if (!accepted(bspn_model_bins(POINTER(with_bins), column, step, out, SIZE(3), needed))) return;
    CHECK((!needed || len == (column == 0 ? 3 : 0)) && (!step || spacing == (column == 0 ? 1 : 0)));
    for (int i = 0; i < 3; i++) CHECK(edges[i] == (out && column == 0 ? 9.5 + i : 0));
}

static void summary(void) {
    char text[4096] = "", *out = POINTER(&text[0]);
    size_t len = 0, *needed = POINTER(&len);
    if (!accepted(bspn_model_summary(POINTER(model), out, SIZE(sizeof text), needed))) return;
    CHECK(out ? strstr(text, "reduce product") && (!needed || len == strlen(text) + 1) : len > 1);
}

static void to_bytes(void) {
    uint8_t bytes[4096], *out = POINTER(&bytes[0]);
    size_t len, told = 0, *needed = POINTER(&told);
    OK(bspn_model_to_bytes(model, NULL, 0, &len));
    if (!accepted(bspn_model_to_bytes(POINTER(model), out, SIZE(len), needed))) return;
    CHECK(!needed || told == len);
    if (out && accepted(bspn_model_from_bytes(POINTER(out), SIZE(len), POINTER(&made))))
        check_and_free_pair();
}

static void save_and_load(void) {
    remove("pair.bspn");
    if (!accepted(bspn_model_save(POINTER(model), path("pair.bspn")))) return;
    if (accepted(bspn_model_load(path("pair.bspn"), POINTER(&made)))) check_and_free_pair();
}

static void export_and_import(void) {
    remove("pair.json");
    if (!accepted(bspn_model_export_deeprob(POINTER(model), path("pair.json")))) return;
    if (accepted(bspn_model_import_deeprob(path("pair.json"), POINTER(&made)))) check_and_free_pair();
}

static void export_dot(void) {
    bool is_written = accepted(bspn_model_export_dot(POINTER(model), path("pair.dot")));
    CHECK(is_written == (remove("pair.dot") == 0));
}

void awkward_arguments_to_models(void) {
    model = pair_model();
    with_bins = histogram_model();
    SWEEP(counts);
    SWEEP(model_clone);
    SWEEP(variables);
    SWEEP(parameters);
    SWEEP(with_parameters);
    SWEEP(layer_kind);
    SWEEP(layer_inputs);
    SWEEP(layer_grid);
    SWEEP(block_width);
    SWEEP(block_scope);
    SWEEP(bins);
    SWEEP(summary);
    SWEEP(to_bytes);
    SWEEP(save_and_load);
    SWEEP(export_and_import);
    SWEEP(export_dot);
    bspn_model_free(with_bins);
    bspn_model_free(model);
}
