// Trains a sum-product network, compares it with independent columns on held-out rows, and saves and
// reloads it. examples/run builds this program and calls it as: train MODEL_FILE [TRAIN TEST]
#include "progress.h"
#include "table.h"

#include <blockspn.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check(bspn_error *error) {
    if (error) fail(bspn_error_message(error));
}

static void *allocate(size_t count, size_t size) {
    void *buffer = calloc(count, size);
    if (!buffer) fail("out of memory");
    return buffer;
}

static bspn_matrix matrix_of(const table *t) {
    return bspn_row_major(t->cells, BSPN_F64, t->rows, t->cols);
}

static double uniform(void) {
    return (rand() + 0.5) / (RAND_MAX + 1.0);
}

// Rows from four hidden groups, which shift the real columns and bias the binary ones. One cell in twenty
// is missing.
static table generate(size_t rows) {
    table t = {allocate(rows * 12, sizeof(double)), rows, 12, NULL};
    for (size_t row = 0; row < t.rows; row++) {
        int group = (int)(4 * uniform());
        for (size_t column = 0; column < t.cols; column++) {
            int is_high = group >> (column % 2) & 1;
            double radius = sqrt(-2 * log(uniform())), noise = radius * cos(acos(-1) * uniform());
            double value = column < 4 ? 4 * is_high + noise : uniform() < (is_high ? 0.9 : 0.1);
            t.cells[row * t.cols + column] = uniform() < 0.05 ? NAN : value;
        }
    }
    return t;
}

// A variable's domain must also hold the values that only the test rows have.
static bspn_variable *infer_variables(const table *train, const table *test) {
    size_t cols = train->cols, categorical = 0;
    table both = {allocate((train->rows + test->rows) * cols, sizeof(double)), train->rows + test->rows, cols,
                  NULL};
    memcpy(both.cells, train->cells, train->rows * cols * sizeof(double));
    memcpy(both.cells + train->rows * cols, test->cells, test->rows * cols * sizeof(double));
    bspn_matrix data = matrix_of(&both);
    bspn_variable *variables = allocate(cols, sizeof *variables);
    check(bspn_infer_variables(&data, variables, cols));
    table_free(&both);

    for (size_t column = 0; column < cols; column++)
        categorical += variables[column].family == BSPN_CATEGORICAL;
    printf("%zu training rows, %zu test rows; %zu categorical and %zu histogram columns\n", train->rows,
           test->rows, categorical, cols - categorical);
    return variables;
}

// Structure, size and parameters, with nothing to tune.
static bspn_model *train_network(const bspn_variable *variables, const table *train) {
    bspn_matrix data = matrix_of(train);
    bspn_model *trained;
    bspn_progress shown = {0};
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.progress = show_progress;
    options.user = &shown;
    check(bspn_learn(variables, train->cols, &data, NULL, &options, NULL, &trained));
    printf("trained %zu parameters in %.2f seconds\n", bspn_model_num_parameters(trained), shown.seconds);
    return trained;
}

// The baseline, built from layers: one product of one leaf per column, which a single EM step fits.
static bspn_model *train_independent(const bspn_variable *variables, const table *train) {
    bspn_builder *builder;
    bspn_layer leaves, product, root;
    bspn_model *untrained, *trained;
    check(bspn_builder_new(variables, train->cols, 0, &builder));
    check(bspn_add_leaves(builder, NULL, train->cols, 1, &leaves));
    check(bspn_add_reduce_product(builder, leaves, (uint32_t)train->cols, &product));
    check(bspn_add_root_sum(builder, product, &root));
    check(bspn_builder_build(builder, root, &untrained));
    bspn_builder_free(builder);

    bspn_matrix data = matrix_of(train);
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.num_iter = 1;
    options.batch_fraction = options.step_size = 1;
    check(bspn_fit(untrained, &data, &options, NULL, &trained));
    bspn_model_free(untrained);
    return trained;
}

static double mean_log_likelihood(const bspn_model *model, const table *t) {
    bspn_matrix data = matrix_of(t);
    double *scores = allocate(t->rows, sizeof *scores), total = 0;
    bspn_evaluator *evaluator;
    check(bspn_evaluator_new(model, NULL, &evaluator));
    check(bspn_log_likelihood(evaluator, &data, scores, t->rows));
    bspn_evaluator_free(evaluator);
    for (size_t row = 0; row < t->rows; row++) total += scores[row];
    free(scores);
    return total / (double)t->rows;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 4) fail("usage: train MODEL_FILE [TRAIN TEST]");
    table train = argc == 4 ? table_read(argv[2]) : generate(10000);
    table test = argc == 4 ? table_read(argv[3]) : generate(2000);
    if (train.cols != test.cols) fail("the two files have different numbers of columns");
    if (train.header && test.header && strcmp(train.header, test.header) != 0) {
        fail("the two files' headers differ: the columns must be the same, in the same order");
    }

    bspn_variable *variables = infer_variables(&train, &test);
    bspn_model *network = train_network(variables, &train);
    bspn_model *independent = train_independent(variables, &train), *reloaded;
    check(bspn_model_save(network, argv[1]));
    check(bspn_model_load(argv[1], &reloaded));

    printf("test log-likelihood per row (higher is better)\n");
    printf("  independent columns  %10.4f\n", mean_log_likelihood(independent, &test));
    printf("  sum-product network  %10.4f\n", mean_log_likelihood(network, &test));
    printf("  saved and reloaded   %10.4f\n", mean_log_likelihood(reloaded, &test));

    bspn_model_free(reloaded);
    bspn_model_free(independent);
    bspn_model_free(network);
    free(variables);
    table_free(&test);
    table_free(&train);
    return EXIT_SUCCESS;
}
