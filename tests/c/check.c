#include "check.h"

void check_true(bool holds, const char *text, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    exit(EXIT_FAILURE);
}

void check_ok(bspn_error *error, const char *file, int line) {
    check_true(error == NULL, bspn_error_message(error), file, line);
}

void check_refused(bspn_error *error, uint32_t code, const char *words, int64_t row, int64_t column,
                   const char *file, int line) {
    check_true(error != NULL, "the call succeeded", file, line);
    const char *message = bspn_error_message(error);
    char text[1024];
    snprintf(text, sizeof text, "error %u at (%lld, %lld): %s", (unsigned)bspn_error_code(error),
             (long long)bspn_error_row(error), (long long)bspn_error_column(error), message);
    check_true(bspn_error_code(error) == code && strstr(message, words) != NULL, text, file, line);
    check_true(bspn_error_row(error) == row && bspn_error_column(error) == column, text, file, line);
    bspn_error_free(error);
}

void check_near(double actual, double expected, double tolerance, const char *file, int line) {
    char text[128];
    snprintf(text, sizeof text, "%.10g is not %.10g", actual, expected);
    check_true(isinf(expected) ? actual == expected : fabs(actual - expected) <= tolerance, text, file, line);
}

const bspn_variable PAIR_VARIABLES[2] = {{BSPN_CATEGORICAL, 3}, {BSPN_CATEGORICAL, 3}};
const double PAIR_PROBABILITIES[2][3] = {{0.2, 0.3, 0.5}, {0.7, 0.25, 0.05}};

bspn_model *pair_model(void) {
    bspn_builder *builder;
    bspn_layer leaves, product, root;
    bspn_model *model;
    OK(bspn_builder_new(PAIR_VARIABLES, 2, 0, &builder));
    OK(bspn_add_leaves(builder, NULL, 2, 1, &leaves));
    OK(bspn_add_reduce_product(builder, leaves, 2, &product));
    OK(bspn_add_root_sum(builder, product, &root));
    OK(bspn_set_parameters(builder, leaves, (const double *)PAIR_PROBABILITIES, 6));
    OK(bspn_builder_build(builder, root, &model));
    bspn_builder_free(builder);
    return model;
}

double pair_log_probability(int first, int second) {
    return log(PAIR_PROBABILITIES[0][first] * PAIR_PROBABILITIES[1][second]);
}

bspn_evaluator *evaluator_of(const bspn_model *model) {
    bspn_evaluator *evaluator;
    OK(bspn_evaluator_new(model, &device, &evaluator));
    return evaluator;
}

double score_row(const bspn_model *model, const double *row) {
    bspn_evaluator *evaluator = evaluator_of(model);
    bspn_matrix data = bspn_row_major(row, BSPN_F64, 1, bspn_model_num_variables(model));
    double score;
    OK(bspn_log_likelihood(evaluator, &data, &score, 1));
    bspn_evaluator_free(evaluator);
    return score;
}

bool cell_is(const bspn_table *table, size_t row, const char *name, const char *text) {
    bspn_matrix cells = bspn_table_cells(table);
    uint32_t place;
    char own[128];
    OK(bspn_schema_find(bspn_table_schema(table), name, &place));
    CHECK(row < cells.rows);
    double cell = ((const double *)cells.data)[row * cells.cols + place];
    OK(bspn_schema_decode(bspn_table_schema(table), place, cell, own, sizeof own, NULL));
    return strcmp(own, text) == 0;
}

void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    CHECK(fputs(text, file) >= 0);
    fclose(file);
}
