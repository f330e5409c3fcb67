// Options structs: other versions' sizes, and values out of range.
#include "check.h"

static void a_shorter_struct_works_and_keeps_its_neighbours(void) {
    const size_t size = offsetof(bspn_structure_options, depth);
    bspn_structure_options options;
    memset(&options, 0xAB, sizeof options);
    bspn_structure_options_init(&options, size);
    CHECK(options.size == size && options.seed == 0 && options.width == 0);
    options.width = options.repetitions = 1;
    bspn_model *model;
    OK(bspn_model_new(PAIR_VARIABLES, 2, NULL, &options, &model));
    CHECK(bspn_model_num_parameters(model) == 3 + 3 + 1);
    for (size_t i = size; i < sizeof options; i++) CHECK(((const uint8_t *)&options)[i] == 0xAB);
    bspn_model_free(model);
}

static void a_longer_struct_needs_a_zero_tail(void) {
    struct {
        bspn_device_options known;
        uint64_t added;
    } newer = {.added = 1};
    bspn_device_options_init((bspn_device_options *)&newer, sizeof newer);
    CHECK(newer.known.size == sizeof newer && newer.added == 0);
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator;
    OK(bspn_evaluator_new(model, &newer.known, &evaluator));
    bspn_evaluator_free(evaluator);
    newer.added = 1;
    REFUSED(bspn_evaluator_new(model, &newer.known, &evaluator), ARGUMENT, "does not know");
    bspn_model_free(model);
}

// The call, given valid `options` but for one field, is refused with a message that names the field.
#define REFUSES(call, valid, field, value)                                                                   \
    (options = valid, options.field = value, REFUSED(call, ARGUMENT, #field))

static void bad_device_options_are_named(void) {
    bspn_model *model = pair_model();
    bspn_evaluator *out;
    bspn_device_options options;
#define BAD(field, value) REFUSES(bspn_evaluator_new(model, &options, &out), device, field, value)
    BAD(size, 0);
    BAD(size, sizeof options - 1);
    BAD(size, SIZE_MAX - 7);
    BAD(device, 3);
    BAD(threads, SIZE_MAX);
    BAD(precision, 2);
    BAD(reserved, 1);
#undef BAD
    bspn_model_free(model);
}

static void bad_structure_options_are_named(void) {
    bspn_model *out;
    bspn_structure_options defaults, options;
    bspn_structure_options_init(&defaults, sizeof defaults);
#define BAD(field, value)                                                                                    \
    REFUSES(bspn_model_new(PAIR_VARIABLES, 2, NULL, &options, &out), defaults, field, value)
    for (uint32_t i = BSPN_STRUCTURE_QUAD_TREE; i <= BSPN_STRUCTURE_QUAD_GRAPH + 1; i++) BAD(structure, i);
    BAD(product, 3);
    BAD(image_height, 2);
    BAD(image_width, 2);
    BAD(image_channels, 2);
    BAD(class_column, 2);
    BAD(class_column, -2);
    BAD(class_column, INT64_MAX);
#undef BAD
}

static void bad_fit_options_are_named(void) {
    bspn_model *model = pair_model(), *out;
    bspn_matrix data = bspn_row_major((uint8_t[]){0, 1, 2, 0}, BSPN_U8, 2, 2), unknown_type = data;
    unknown_type.type = 9;
    bspn_fit_options defaults, options;
    bspn_fit_options_init(&defaults, sizeof defaults);
#define BAD(field, value) REFUSES(bspn_fit(model, &data, &options, &device, &out), defaults, field, value)
    BAD(method, BSPN_METHOD_DISCRIMINATIVE + 1);
    BAD(init, 3);
    BAD(batch_fraction, 1.5);
    BAD(batch_fraction, NAN);
    BAD(step_size, -0.5);
    BAD(step_size, NAN);
    BAD(pseudocount, NAN);
    BAD(pseudocount, INFINITY);
    BAD(max_seconds, -1);
    BAD(row_weights, (double[2]){0});
    BAD(validation, &unknown_type);
    defaults.method = BSPN_METHOD_DISCRIMINATIVE;
    for (int64_t column = -2; column <= 2; column += column == -1 ? 3 : 1) BAD(target_column, column);
    defaults.target_column = 0;
    BAD(dropout, 1);
    BAD(dropout, NAN);
    defaults.batch_fraction = 0.5;
    BAD(batch_size, 1);
#undef BAD
    bspn_model_free(model);
}

// The class is whether the two pixels differ.
static void an_image_classifier_is_built_and_trained(void) {
    const uint8_t cells[4][3] = {{0, 0, 0}, {0, 2, 1}, {1, 0, 1}, {1, 2, 0}};
    bspn_matrix data = bspn_row_major(cells, BSPN_U8, 4, 3);
    bspn_variable variables[3];
    OK(bspn_infer_variables(&data, variables, 3));
    bspn_structure_options structure;
    bspn_structure_options_init(&structure, sizeof structure);
    structure.structure = BSPN_STRUCTURE_QUAD_GRAPH;
    structure.image_height = 1, structure.image_width = 2, structure.class_column = 2;
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.method = BSPN_METHOD_DISCRIMINATIVE, options.num_iter = 100, options.dropout = 0;
    options.pseudocount = 0;
    bspn_model *untrained, *model;
    OK(bspn_model_new(variables, 3, NULL, &structure, &untrained));
    OK(bspn_fit(untrained, &data, &options, &device, &model));
    OK(bspn_model_variables(model, variables, 3));
    CHECK(variables[0].num_values == 3 && variables[2].num_values == 2);

    bspn_evaluator *evaluator;
    double posterior[4][2];
    bspn_matrix_mut out = bspn_row_major_mut(posterior, BSPN_F64, 4, 2);
    OK(bspn_evaluator_new(model, &device, &evaluator));
    OK(bspn_posterior(evaluator, &data, 2, &out));
    for (size_t row = 0; row < 4; row++) CHECK(posterior[row][cells[row][2]] > 0.9);
    bspn_evaluator_free(evaluator);
    bspn_model_free(untrained);
    bspn_model_free(model);
}

static int add_a_twin_worker(double *values, size_t len, void *user) {
    (void)user;
    for (size_t i = 0; i < len; i++) values[i] *= 2;
    return 0;
}

static int lose_the_link(double *values, size_t len, void *user) {
    (void)values, (void)len, (void)user;
    return 7;
}

static void workers_must_match_their_allreduce(void) {
    bspn_model *model = pair_model(), *out;
    bspn_matrix data = bspn_row_major((uint8_t[]){0, 1, 2, 0}, BSPN_U8, 2, 2);
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
#define FIT bspn_fit(model, &data, &options, &device, &out)
    options.rank = 1;
    REFUSED(FIT, ARGUMENT, "rank is 1, but allreduce is NULL");
    options.num_workers = 3;
    REFUSED(FIT, ARGUMENT, "num_workers is 3, but allreduce is NULL");
    options.allreduce = add_a_twin_worker;
    REFUSED(FIT, ARGUMENT, "num_workers is 3, but allreduce sums over 2");
    options.num_workers = 2;
    REFUSED(FIT, ARGUMENT, "several workers have rank 1");
    options.rank = 2;
    REFUSED(FIT, ARGUMENT, "rank is 2, but there are 2 workers");
    options.allreduce = lose_the_link;
    REFUSED(FIT, CALLBACK, "it returned 7");
#undef FIT
    bspn_model_free(model);
}

void test_options(void) {
    RUN(a_shorter_struct_works_and_keeps_its_neighbours);
    RUN(a_longer_struct_needs_a_zero_tail);
    RUN(bad_device_options_are_named);
    RUN(bad_structure_options_are_named);
    RUN(bad_fit_options_are_named);
    RUN(an_image_classifier_is_built_and_trained);
    RUN(workers_must_match_their_allreduce);
}
