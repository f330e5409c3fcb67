// Building, inspecting and evaluating layers, against formulas written out by hand.
#include "check.h"

// LibSPN's example.
enum { LEAVES, ORDERS, PAIRS, SUMS, JOINTS, MERGED, ROOT };
static const uint32_t PERMUTATIONS[6] = {0, 1, 2, 1, 0, 2};

// Indexed [scope, decomposition, in, out], and not normalised.
static double raw_weight(int index) {
    return 1 + index * 7 % 11;
}

static double sum_weight(int scope, int decomposition, int in, int out) {
    int first = (scope * 2 + decomposition) * 8 + out;
    double total = 0;
    for (int i = 0; i < 4; i++) total += raw_weight(first + i * 2);
    return raw_weight(first + in * 2) / total;
}

static double root_weight(int in) {
    return (in + 1) / 36.0;
}

// A decomposition that lists (a, b, c) has the scopes (dummy, a) and (b, c).
static double sum_value(const int *x, int scope, int decomposition, int out) {
    const uint32_t *order = PERMUTATIONS + 3 * decomposition;
    int a = x[order[0]], b = x[order[1]], c = x[order[2]];
    if (scope == 1) return sum_weight(1, decomposition, b * 2 + c, out);
    return sum_weight(0, decomposition, a, out) + sum_weight(0, decomposition, 2 + a, out);
}

static double sum_gradient(const int *x, int scope, int decomposition, int out) {
    double gradient = 0;
    for (int other = 0; other < 2; other++) {
        int joint = scope == 0 ? out * 2 + other : other * 2 + out;
        gradient += root_weight(decomposition * 4 + joint) * sum_value(x, 1 - scope, decomposition, other);
    }
    return gradient;
}

static double probability(const int *x) {
    double total = 0;
    for (int i = 0; i < 4; i++) total += sum_value(x, 0, i / 2, i % 2) * sum_gradient(x, 0, i / 2, i % 2);
    return total;
}

static bspn_model *libspn_example(void) {
    const bspn_variable variables[] = {{BSPN_INDICATOR, 2}, {BSPN_INDICATOR, 2}, {BSPN_INDICATOR, 2}};
    bspn_builder *builder;
    bspn_layer layer;
    OK(bspn_builder_new(variables, 3, 0, &builder));
    OK(bspn_add_leaves(builder, NULL, 3, 0, &layer));
    OK(bspn_add_decompositions(builder, layer, 2, PERMUTATIONS, 6, &layer));
    OK(bspn_add_permute_product(builder, layer, 2, &layer));
    OK(bspn_add_sum(builder, layer, 2, &layer));
    OK(bspn_add_permute_product(builder, layer, 2, &layer));
    OK(bspn_add_merge_decomps(builder, layer, 1, &layer));
    OK(bspn_add_root_sum(builder, layer, &layer));
    CHECK(layer == ROOT);

    double weights[32];
    for (int i = 0; i < 32; i++) weights[i] = raw_weight(i);
    OK(bspn_set_parameters(builder, SUMS, weights, 32));
    for (int i = 0; i < 8; i++) weights[i] = root_weight(i);
    OK(bspn_set_parameters(builder, ROOT, weights, 8));
    bspn_model *model;
    OK(bspn_builder_build(builder, ROOT, &model));
    bspn_builder_free(builder);
    return model;
}

static void libspn_example_gives_its_formula(void) {
    bspn_model *model = libspn_example();
    bspn_evaluator *evaluator = evaluator_of(model);
    int states[8][3];
    for (int i = 0; i < 24; i++) states[i / 3][i % 3] = i / 3 >> i % 3 & 1;
    bspn_matrix data = bspn_row_major(states, BSPN_I32, 8, 3);

    double scores[8], values[64], gradients[64];
    size_t needed;
    OK(bspn_log_likelihood(evaluator, &data, scores, 8));
    for (int row = 0; row < 8; row++) EXACT(scores[row], log(probability(states[row])));
    EXACT(score_row(model, (double[]){NAN, 1, 0}), log(probability(states[2]) + probability(states[3])));
    EXACT(score_row(model, (double[]){NAN, NAN, NAN}), 0.0);

    OK(bspn_layer_log_values(evaluator, &data, SUMS, NULL, 0, &needed));
    CHECK(needed == 64);
    OK(bspn_layer_log_values(evaluator, &data, SUMS, values, 64, NULL));
    OK(bspn_layer_log_gradients(evaluator, &data, SUMS, gradients, 64, &needed));
    for (int i = 0; i < 64; i++) {
        int scope = i / 32, decomposition = i / 16 % 2, row = i / 2 % 8, node = i % 2;
        EXACT(values[i], log(sum_value(states[row], scope, decomposition, node)));
        EXACT(gradients[i], log(sum_gradient(states[row], scope, decomposition, node)));
    }
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void libspn_example_can_be_inspected(void) {
    // The width and the columns are those of block [0, 0].
    static const struct {
        uint32_t kind;
        size_t scopes, decompositions, width, columns, parameters;
    } expected[] = {
        {BSPN_LAYER_LEAVES, 3, 1, 2, 1, 0},          {BSPN_LAYER_DECOMPOSITIONS, 4, 2, 2, 0, 0},
        {BSPN_LAYER_PERMUTE_PRODUCT, 2, 2, 4, 1, 0}, {BSPN_LAYER_SUM, 2, 2, 2, 1, 32},
        {BSPN_LAYER_PERMUTE_PRODUCT, 1, 2, 4, 3, 0}, {BSPN_LAYER_MERGE_DECOMPS, 1, 1, 8, 3, 0},
        {BSPN_LAYER_ROOT_SUM, 1, 1, 1, 3, 8},
    };
    bspn_model *model = libspn_example();
    CHECK(bspn_model_num_variables(model) == 3 && bspn_model_num_parameters(model) == 40);
    CHECK(bspn_model_num_layers(model) == LEN(expected) && bspn_model_root(model) == ROOT);
    size_t count;
    for (bspn_layer layer = 0; layer < LEN(expected); layer++) {
        uint32_t kind;
        size_t scopes, decompositions, width;
        bspn_layer input;
        OK(bspn_model_layer_kind(model, layer, &kind));
        CHECK(kind == expected[layer].kind);
        OK(bspn_model_layer_grid(model, layer, &scopes, &decompositions));
        CHECK(scopes == expected[layer].scopes && decompositions == expected[layer].decompositions);
        OK(bspn_model_layer_inputs(model, layer, &input, 1, &count));
        CHECK(layer == LEAVES ? count == 0 : count == 1 && input == layer - 1);
        OK(bspn_model_block_width(model, layer, 0, 0, &width));
        CHECK(width == expected[layer].width);
        OK(bspn_model_block_scope(model, layer, 0, 0, NULL, 0, &count));
        CHECK(count == expected[layer].columns);
        OK(bspn_model_parameters(model, layer, NULL, 0, &count));
        CHECK(count == expected[layer].parameters);
    }
    uint32_t columns[3];
    OK(bspn_model_block_scope(model, SUMS, 1, 1, columns, 3, &count));
    CHECK(count == 2 && columns[0] == 0 && columns[1] == 2);
    double weights[32];
    OK(bspn_model_parameters(model, SUMS, weights, 32, NULL));
    for (int i = 0; i < 32; i++) NEAR(weights[i], sum_weight(i / 16, i / 8 % 2, i / 2 % 4, i % 2), 1e-6);
    bspn_model_free(model);
}

static void the_five_families_give_their_densities(void) {
    const bspn_variable variables[] = {{BSPN_INDICATOR, 1},
                                       {BSPN_CATEGORICAL, 2},
                                       {BSPN_BINOMIAL, 5},
                                       {BSPN_POISSON, 0},
                                       {BSPN_GAUSSIAN, 0}};
    bspn_builder *builder;
    bspn_layer layer;
    bspn_model *model;
    OK(bspn_builder_new(variables, 5, 0, &builder));
    OK(bspn_add_leaves(builder, NULL, 5, 1, &layer));
    OK(bspn_set_parameters(builder, layer, (double[]){0.1, 0.9, 0.25, 3, -1, 2}, 6));
    OK(bspn_add_permute_product(builder, layer, 5, &layer));
    OK(bspn_add_root_sum(builder, layer, &layer));
    OK(bspn_builder_build(builder, layer, &model));

    double binomial = 4 * 0.25 * pow(0.75, 3), poisson = 4.5 * exp(-3);
    double gaussian = exp(-2) / (2 * sqrt(2 * acos(-1)));
    EXACT(score_row(model, (double[]){0, 1, 1, 2, 3}), log(0.9 * binomial * poisson * gaussian));
    bspn_variable reported[5];
    OK(bspn_model_variables(model, reported, 5));
    CHECK(memcmp(reported, variables, sizeof variables) == 0);
    bspn_model_free(model);
    bspn_builder_free(builder);
}

// Columns (x, y, class). Each class has a product of leaves; the first mixes two of those.
static void general_layers_build_a_classifier(void) {
    const bspn_variable variables[] = {{BSPN_CATEGORICAL, 2}, {BSPN_CATEGORICAL, 2}, {BSPN_INDICATOR, 2}};
    bspn_builder *builder;
    bspn_layer leaves[2], products[2], selection, reduced, classes[2], root;
    OK(bspn_builder_new(variables, 3, 0, &builder));
    OK(bspn_add_leaves(builder, (uint32_t[]){0}, 1, 2, &leaves[0]));
    OK(bspn_add_leaves(builder, (uint32_t[]){1}, 1, 2, &leaves[1]));
    OK(bspn_set_parameters(builder, leaves[0], (double[]){0.9, 0.1, 0.4, 0.6}, 4));
    OK(bspn_set_parameters(builder, leaves[1], (double[]){0.8, 0.2, 0.3, 0.7}, 4));
    OK(bspn_add_product(builder, leaves, 2, BSPN_PRODUCT_PERMUTE, &products[0]));
    OK(bspn_add_product(builder, leaves, 2, BSPN_PRODUCT_REDUCE, &products[1]));
    OK(bspn_add_mixture(builder, products, 2, 1, &classes[0]));
    OK(bspn_set_parameters(builder, classes[0], (double[]){0, 1, 0, 0, 0, 3}, 6));
    OK(bspn_add_selection(builder, (bspn_block[]){{leaves[1], 0}, {leaves[0], 0}}, 2, 1, &selection));
    OK(bspn_add_reduce_product(builder, selection, 2, &reduced));
    classes[1] = reduced;
    // The output is one of the inputs.
    OK(bspn_add_stack(builder, classes, 2, &classes[1]));
    OK(bspn_add_class_root(builder, classes[1], 2, &root));
    OK(bspn_set_parameters(builder, root, (double[]){0.3, 0.7, 1, 0.5, 0.5}, 5));
    bspn_model *model;
    OK(bspn_builder_build(builder, root, &model));

    EXACT(score_row(model, (double[]){0, 1, 0}), log(0.3 * (0.25 * 0.9 * 0.7 + 0.75 * 0.4 * 0.7)));
    EXACT(score_row(model, (double[]){0, 1, 1}), log(0.7 * (0.5 * 0.9 * 0.2 + 0.5 * 0.4 * 0.7)));

    const uint32_t kinds[] = {BSPN_LAYER_LEAVES,         BSPN_LAYER_LEAVES,  BSPN_LAYER_PRODUCT,
                              BSPN_LAYER_PRODUCT,        BSPN_LAYER_MIXTURE, BSPN_LAYER_SELECTION,
                              BSPN_LAYER_REDUCE_PRODUCT, BSPN_LAYER_STACK,   BSPN_LAYER_CLASS_ROOT};
    for (bspn_layer layer = 0; layer < LEN(kinds); layer++) {
        uint32_t kind;
        OK(bspn_model_layer_kind(model, layer, &kind));
        CHECK(kind == kinds[layer]);
    }
    bspn_layer inputs[2];
    OK(bspn_model_layer_inputs(model, classes[1], inputs, 2, NULL));
    CHECK(inputs[0] == classes[0] && inputs[1] == reduced);
    bspn_model_free(model);
    bspn_builder_free(builder);
}

static void models_are_immutable_and_outlive_their_handles(void) {
    bspn_model *model = pair_model(), *clone, *changed;
    OK(bspn_model_clone(model, &clone));
    OK(bspn_model_with_parameters(model, PAIR_LEAVES, (double[]){1, 1, 2, 1, 0, 0}, 6, &changed));
    bspn_evaluator *evaluator = evaluator_of(model);
    bspn_model_free(model);

    bspn_matrix data = bspn_row_major((uint8_t[]){2, 0, 2, 1}, BSPN_U8, 2, 2);
    double scores[2];
    OK(bspn_log_likelihood(evaluator, &data, scores, 2));
    EXACT(scores[1], pair_log_probability(2, 1));
    OK(bspn_evaluator_set_model(evaluator, changed));
    bspn_model_free(changed);
    OK(bspn_log_likelihood(evaluator, &data, scores, 2));
    EXACT(scores[0], log(0.5));
    CHECK(scores[1] == -INFINITY);
    EXACT(score_row(clone, (double[]){2, 1}), pair_log_probability(2, 1));
    bspn_model_free(clone);
    bspn_evaluator_free(evaluator);
}

static void random_trees_have_their_size_and_unit_mass(void) {
    bspn_structure_options options;
    bspn_structure_options_init(&options, sizeof options);
    options.structure = BSPN_STRUCTURE_RANDOM_TREES;
    options.width = 4;
    options.repetitions = 5;
    for (options.product = BSPN_PRODUCT_PERMUTE; options.product <= BSPN_PRODUCT_REDUCE; options.product++) {
        bspn_model *model;
        OK(bspn_model_new(PAIR_VARIABLES, 2, NULL, &options, &model));
        size_t leaf_parameters = 2 * 4 * 3, products = options.product == BSPN_PRODUCT_PERMUTE ? 16 : 4;
        CHECK(bspn_model_num_parameters(model) == 5 * (leaf_parameters + products));
        double mass = 0;
        for (int state = 0; state < 9; state++)
            mass += exp(score_row(model, (double[]){state / 3, state % 3}));
        NEAR(mass, 1, 1e-4);
        bspn_model_free(model);
    }
}

void test_layers(void) {
    RUN(libspn_example_gives_its_formula);
    RUN(libspn_example_can_be_inspected);
    RUN(the_five_families_give_their_densities);
    RUN(general_layers_build_a_classifier);
    RUN(models_are_immutable_and_outlive_their_handles);
    RUN(random_trees_have_their_size_and_unit_mass);
}
