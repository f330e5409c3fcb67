// Bad arguments, data and structures get an error that names the cause, and leave the handles usable.
#include "check.h"

#include <time.h>

#define IS_NULL(call, name) REFUSED(call, ARGUMENT, name " is NULL")

static void null_handles_are_refused(void) {
    bspn_matrix data = bspn_row_major((uint8_t[]){0, 1}, BSPN_U8, 1, 2);
    bspn_model *model;
    bspn_evaluator *evaluator;
    bspn_trainer *trainer;
    uint32_t number;
    size_t size;
    double value = 1;
    IS_NULL(bspn_add_sum(NULL, 0, 1, &number), "builder");
    IS_NULL(bspn_set_parameters(NULL, 0, &value, 1), "builder");
    IS_NULL(bspn_builder_build(NULL, 0, &model), "builder");
    IS_NULL(bspn_model_clone(NULL, &model), "model");
    IS_NULL(bspn_model_variables(NULL, NULL, 0), "model");
    IS_NULL(bspn_model_parameters(NULL, 0, NULL, 0, &size), "model");
    IS_NULL(bspn_model_with_parameters(NULL, 0, &value, 1, &model), "model");
    IS_NULL(bspn_model_save(NULL, "model.bspn"), "model");
    IS_NULL(bspn_model_to_bytes(NULL, NULL, 0, &size), "model");
    IS_NULL(bspn_model_layer_kind(NULL, 0, &number), "model");
    IS_NULL(bspn_model_layer_inputs(NULL, 0, NULL, 0, &size), "model");
    IS_NULL(bspn_model_layer_grid(NULL, 0, &size, &size), "model");
    IS_NULL(bspn_model_block_width(NULL, 0, 0, 0, &size), "model");
    IS_NULL(bspn_model_block_scope(NULL, 0, 0, 0, NULL, 0, &size), "model");
    IS_NULL(bspn_evaluator_new(NULL, &device, &evaluator), "model");
    IS_NULL(bspn_evaluator_set_model(NULL, NULL), "evaluator");
    IS_NULL(bspn_log_likelihood(NULL, &data, &value, 1), "evaluator");
    IS_NULL(bspn_layer_log_values(NULL, &data, 0, NULL, 0, &size), "evaluator");
    IS_NULL(bspn_layer_log_gradients(NULL, &data, 0, NULL, 0, &size), "evaluator");
    IS_NULL(bspn_fit(NULL, &data, NULL, &device, &model), "model");
    IS_NULL(bspn_trainer_new(NULL, NULL, NULL, &device, &trainer), "model");
    IS_NULL(bspn_trainer_accumulate(NULL, &data, NULL, NULL), "trainer");
    IS_NULL(bspn_trainer_update(NULL, 1), "trainer");
    IS_NULL(bspn_trainer_model(NULL, &model), "trainer");
}

static void calls_without_errors_accept_null(void) {
    bspn_error_free(NULL);
    bspn_builder_free(NULL);
    bspn_model_free(NULL);
    bspn_evaluator_free(NULL);
    bspn_trainer_free(NULL);
    bspn_fit_options_init(NULL, sizeof(bspn_fit_options));
    CHECK(bspn_error_code(NULL) == 0 && bspn_error_row(NULL) == -1 && bspn_error_column(NULL) == -1);
    CHECK(*bspn_error_message(NULL) == '\0' && *bspn_evaluator_device(NULL) == '\0');
    CHECK(bspn_model_num_variables(NULL) == 0 && bspn_model_num_parameters(NULL) == 0);
    CHECK(bspn_model_num_layers(NULL) == 0 && bspn_model_root(NULL) == 0);
}

static void a_failed_call_clears_its_output_handle(void) {
    bspn_model *model = pair_model(), *out = model;
    IS_NULL(bspn_fit(model, NULL, NULL, &device, &out), "data");
    CHECK(out == NULL);
    IS_NULL(bspn_model_clone(model, NULL), "out");
    bspn_model_free(model);
}

static void bad_buffers_are_refused(void) {
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    bspn_matrix data = bspn_row_major((uint8_t[]){0, 1, 2, 0}, BSPN_U8, 2, 2);
    double out[6];
    size_t needed = 0;
    REFUSED(bspn_log_likelihood(evaluator, &data, out, 1), ARGUMENT, "room for 1 values, but 2");
    IS_NULL(bspn_log_likelihood(evaluator, &data, NULL, 2), "out");
    REFUSED(bspn_log_likelihood(evaluator, &data, (void *)((char *)out + 1), 2), ARGUMENT, "aligned");
    REFUSED(bspn_layer_log_values(evaluator, &data, PAIR_LEAVES, out, 3, &needed), ARGUMENT, "room for 3");
    CHECK(needed == 4);
    REFUSED(bspn_model_parameters(model, PAIR_LEAVES, out, 5, &needed), ARGUMENT, "room for 5");
    CHECK(needed == 6);
    REFUSED(bspn_model_parameters(model, PAIR_LEAVES, NULL, 0, NULL), ARGUMENT, "both NULL");
    REFUSED(bspn_model_to_bytes(model, (uint8_t[8]){0}, 8, NULL), ARGUMENT, "room for 8");
    REFUSED(bspn_model_variables(model, (bspn_variable[1]){{0, 0}}, 1), ARGUMENT, "room for 1");
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void unknown_layers_and_blocks_are_refused(void) {
    bspn_model *model = pair_model();
    uint32_t kind;
    size_t size;
    REFUSED(bspn_model_layer_kind(model, 3, &kind), ARGUMENT, "layer 3");
    REFUSED(bspn_model_layer_grid(model, 3, &size, &size), ARGUMENT, "layer 3");
    REFUSED(bspn_model_parameters(model, UINT32_MAX, NULL, 0, &size), ARGUMENT, "layer 4294967295");
    REFUSED(bspn_model_block_width(model, PAIR_LEAVES, 2, 0, &size), ARGUMENT, "no block [2, 0]");
    bspn_model_free(model);
}

static void bad_data_is_located(void) {
    bspn_model *model = pair_model(), *out;
    bspn_evaluator *evaluator = evaluator_of(model);
    double cells[3][2] = {{0}}, scores[3];
    bspn_matrix data = bspn_row_major(cells, BSPN_F64, 3, 2), wide = bspn_row_major(cells, BSPN_F64, 2, 3);
    REFUSED(bspn_log_likelihood(evaluator, &wide, scores, 3), DATA, "3 columns but the model has 2");
    REFUSED(bspn_fit(model, &wide, NULL, &device, &out), DATA, "3 columns but the model has 2");

    const double outside[] = {-1, 0.5, 3, INFINITY};
    for (size_t i = 0; i < LEN(outside); i++) {
        cells[2][1] = outside[i];
        REFUSED_AT(bspn_log_likelihood(evaluator, &data, scores, 3), DATA, "row 2, column 1", 2, 1);
        REFUSED_AT(bspn_fit(model, &data, NULL, &device, &out), DATA, "row 2, column 1", 2, 1);
    }
    data.rows = 2;
    OK(bspn_log_likelihood(evaluator, &data, scores, 3));
    EXACT(scores[1], pair_log_probability(0, 0));
    data.rows = 0;
    REFUSED(bspn_fit(model, &data, NULL, &device, &out), DATA, "no rows");
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void refused_layers_are_not_added(void) {
    bspn_builder *builder;
    bspn_layer leaves, layer;
    IS_NULL(bspn_builder_new(NULL, 2, 0, &builder), "variables");
    REFUSED(bspn_builder_new(NULL, 0, 0, &builder), ARGUMENT, "at least one variable");
    REFUSED(bspn_builder_new(PAIR_VARIABLES, SIZE_MAX, 0, &builder), STRUCTURE, "limit");
    REFUSED(bspn_builder_new((bspn_variable[]){{6, 2}}, 1, 0, &builder), ARGUMENT, "variable 0: family is 6");

    OK(bspn_builder_new(PAIR_VARIABLES, 2, 0, &builder));
    OK(bspn_add_leaves(builder, NULL, 2, 1, &leaves));
    IS_NULL(bspn_add_sum(builder, leaves, 1, NULL), "out");
    IS_NULL(bspn_add_stack(builder, NULL, 2, &layer), "inputs");
    IS_NULL(bspn_add_decompositions(builder, leaves, 1, NULL, 2, &layer), "permutations");
    REFUSED(bspn_add_leaves(builder, NULL, 3, 1, &layer), ARGUMENT, "column 2");
    REFUSED(bspn_add_leaves(builder, NULL, SIZE_MAX, 1, &layer), ARGUMENT, "count");
    REFUSED(bspn_add_stack(builder, &leaves, SIZE_MAX, &layer), ARGUMENT, "too large");
    REFUSED(bspn_add_sum(builder, 9, 1, &layer), ARGUMENT, "layer 9");
    REFUSED(bspn_add_product(builder, &leaves, 1, 3, &layer), ARGUMENT, "product is 3");
    OK(bspn_add_decompositions(builder, leaves, 1, NULL, 0, &layer));
    CHECK(layer == leaves + 1);
    bspn_builder_free(builder);
}

static void a_product_that_repeats_a_variable_is_refused(void) {
    bspn_builder *builder;
    bspn_layer layer;
    bspn_model *model;
    OK(bspn_builder_new(PAIR_VARIABLES, 2, 0, &builder));
    OK(bspn_add_leaves(builder, (uint32_t[]){0, 1, 1}, 3, 1, &layer));
    OK(bspn_add_reduce_product(builder, layer, 3, &layer));
    OK(bspn_add_root_sum(builder, layer, &layer));
    REFUSED(bspn_builder_build(builder, layer, &model), STRUCTURE,
            "layer 1 (reduce product) is not decomposable");
    bspn_builder_free(builder);
}

static void a_huge_product_is_refused_at_once(void) {
    bspn_variable variables[8];
    for (int i = 0; i < 8; i++) variables[i] = (bspn_variable){BSPN_GAUSSIAN, 0};
    bspn_builder *builder;
    bspn_layer layer;
    OK(bspn_builder_new(variables, 8, 0, &builder));
    OK(bspn_add_leaves(builder, NULL, 8, 64, &layer));
    clock_t start = clock();
    REFUSED(bspn_add_permute_product(builder, layer, 8, &layer), STRUCTURE, "too large");
    CHECK(clock() - start < CLOCKS_PER_SEC);
    bspn_builder_free(builder);
}

void test_bad_input(void) {
    RUN(null_handles_are_refused);
    RUN(calls_without_errors_accept_null);
    RUN(a_failed_call_clears_its_output_handle);
    RUN(bad_buffers_are_refused);
    RUN(unknown_layers_and_blocks_are_refused);
    RUN(bad_data_is_located);
    RUN(refused_layers_are_not_added);
    RUN(a_product_that_repeats_a_variable_is_refused);
    RUN(a_huge_product_is_refused_at_once);
}
