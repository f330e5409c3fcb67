// The C side of tests/interop/run, which the other languages' programs follow.
#include <blockspn.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 3, ROWS = 8, QUERIES = 4, SAMPLES = 8 };

static const uint8_t TRAINING[ROWS][COLUMNS] = {{0, 0, 0}, {0, 0, 1}, {1, 1, 0}, {1, 1, 1},
                                                {1, 1, 1}, {0, 1, 1}, {0, 0, 0}, {1, 1, 0}};
static const double QUERY[QUERIES][COLUMNS] = {{0, 0, 0}, {1, 0, 1}, {1, NAN, 0}, {NAN, NAN, 1}};

static void check(bspn_error *error) {
    if (!error) return;
    fprintf(stderr, "%s\n", bspn_error_message(error));
    exit(EXIT_FAILURE);
}

static bspn_model *libspn_example(void) {
    const bspn_variable bits[COLUMNS] = {{BSPN_INDICATOR, 2}, {BSPN_INDICATOR, 2}, {BSPN_INDICATOR, 2}};
    const uint32_t orders[] = {0, 1, 2, 1, 0, 2};
    bspn_builder *builder;
    bspn_layer layer;
    bspn_model *model;
    check(bspn_builder_new(bits, COLUMNS, 0, &builder));
    check(bspn_add_leaves(builder, NULL, COLUMNS, 1, &layer));
    check(bspn_add_decompositions(builder, layer, 2, orders, 2 * COLUMNS, &layer));
    check(bspn_add_permute_product(builder, layer, 2, &layer));
    check(bspn_add_sum(builder, layer, 2, &layer));
    check(bspn_add_permute_product(builder, layer, 2, &layer));
    check(bspn_add_merge_decomps(builder, layer, 1, &layer));
    check(bspn_add_root_sum(builder, layer, &layer));
    check(bspn_builder_build(builder, layer, &model));
    bspn_builder_free(builder);
    return model;
}

static bspn_model *trained(void) {
    bspn_model *untrained = libspn_example(), *model;
    bspn_matrix data = bspn_row_major(TRAINING, BSPN_U8, ROWS, COLUMNS);
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.num_iter = 5;
    check(bspn_fit(untrained, &data, &options, NULL, &model));
    bspn_model_free(untrained);
    return model;
}

static void print_numbers(const bspn_model *model) {
    double scores[QUERIES];
    uint8_t samples[SAMPLES][COLUMNS];
    bspn_matrix query = bspn_row_major(QUERY, BSPN_F64, QUERIES, COLUMNS);
    bspn_matrix_mut out = bspn_row_major_mut(samples, BSPN_U8, SAMPLES, COLUMNS);
    bspn_evaluator *evaluator;
    check(bspn_evaluator_new(model, NULL, &evaluator));
    check(bspn_log_likelihood(evaluator, &query, scores, QUERIES));
    check(bspn_sample(evaluator, NULL, 7, 0, &out));
    bspn_evaluator_free(evaluator);
    for (int i = 0; i < QUERIES; i++) printf("score %.12f\n", scores[i]);
    for (int i = 0; i < SAMPLES; i++)
        printf("sample %d %d %d\n", samples[i][0], samples[i][1], samples[i][2]);
}

int main(int argc, char **argv) {
    bspn_model *model;
    if (argc == 3 && !strcmp(argv[1], "write")) {
        model = trained();
        check(bspn_model_save(model, argv[2]));
    } else if (argc == 3 && !strcmp(argv[1], "read")) {
        check(bspn_model_load(argv[2], &model));
    } else {
        fprintf(stderr, "usage: %s write|read FILE\n", argv[0]);
        return 2;
    }
    print_numbers(model);
    bspn_model_free(model);
    return 0;
}
