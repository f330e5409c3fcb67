// Trains a sum-product network, compares it with independent columns on held-out rows, and saves and
// reloads it. examples/run builds this program and calls it as: train MODEL_FILE [FLAG...] [TRAIN TEST]
#include "flags.h"
#include "learn.h"
#include "split.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

// The caller frees the result.
static bspn_variable *variables_of(const bspn_model *model) {
    size_t count = bspn_model_num_variables(model);
    bspn_variable *variables = allocate(count, sizeof *variables);
    check(bspn_model_variables(model, variables, count));
    return variables;
}

static void describe(const bspn_model *model, split rows) {
    bspn_variable *variables = variables_of(model);
    size_t cols = bspn_model_num_variables(model), categorical = 0;
    for (size_t place = 0; place < cols; place++) categorical += variables[place].family == BSPN_CATEGORICAL;
    bspn_matrix train = bspn_table_cells(rows.train);
    printf("%zu training rows, %zu test rows; %zu categorical and %zu histogram columns\n", train.rows,
           bspn_table_cells(rows.test).rows, categorical, cols - categorical);
    if (train.cols > cols) printf("columns left out as empty, ids or free text: %zu\n", train.cols - cols);
    free(variables);
}

// The baseline, built from layers: one product of one leaf for each of the network's columns, which a single
// EM step fits.
static bspn_model *train_independent(const bspn_model *network, const bspn_table *train) {
    bspn_variable *variables = variables_of(network);
    size_t cols = bspn_model_num_variables(network);
    bspn_builder *builder;
    bspn_layer leaves, product, root;
    bspn_model *unnamed, *untrained, *trained;
    check(bspn_builder_new(variables, cols, 0, &builder));
    check(bspn_add_leaves(builder, NULL, cols, 1, &leaves));
    check(bspn_add_reduce_product(builder, leaves, (uint32_t)cols, &product));
    check(bspn_add_root_sum(builder, product, &root));
    check(bspn_builder_build(builder, root, &unnamed));
    check(bspn_model_with_schema(unnamed, bspn_model_schema(network), &untrained));
    bspn_model_free(unnamed);
    bspn_builder_free(builder);
    free(variables);

    bspn_table *rows;
    check(bspn_table_conform(train, bspn_model_schema(untrained), &rows));
    bspn_matrix data = bspn_table_cells(rows);
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.num_iter = 1;
    options.batch_fraction = options.step_size = 1;
    check(bspn_fit(untrained, &data, &options, NULL, &trained));
    bspn_table_free(rows);
    bspn_model_free(untrained);
    return trained;
}

static double mean_log_likelihood(const bspn_model *model, const bspn_table *table) {
    bspn_table *rows;
    check(bspn_table_conform(table, bspn_model_schema(model), &rows));
    bspn_matrix data = bspn_table_cells(rows);
    double *scores = allocate(data.rows, sizeof *scores), total = 0;
    bspn_evaluator *evaluator;
    check(bspn_evaluator_new(model, NULL, &evaluator));
    check(bspn_log_likelihood(evaluator, &data, scores, data.rows));
    for (size_t row = 0; row < data.rows; row++) total += scores[row];
    bspn_evaluator_free(evaluator);
    free(scores);
    bspn_table_free(rows);
    return total / (double)data.rows;
}

int main(int argc, char **argv) {
    bspn_csv_options options = take_flags(&argc, argv);
    if (argc != 2 && argc != 4) fail("usage: train MODEL_FILE [FLAG...] [TRAIN TEST]");
    split rows = argc == 4 ? read_split(argv[2], argv[3], &options) : generate_split();
    free((void *)options.labels);

    bspn_model *network = learn_with_progress(rows.train);
    describe(network, rows);
    bspn_model *independent = train_independent(network, rows.train), *reloaded;
    check(bspn_model_save(network, argv[1]));
    check(bspn_model_load(argv[1], &reloaded));

    printf("test log-likelihood per row (higher is better)\n");
    printf("  independent columns  %10.4f\n", mean_log_likelihood(independent, rows.test));
    printf("  sum-product network  %10.4f\n", mean_log_likelihood(network, rows.test));
    printf("  saved and reloaded   %10.4f\n", mean_log_likelihood(reloaded, rows.test));

    bspn_model_free(reloaded);
    bspn_model_free(independent);
    bspn_model_free(network);
    bspn_table_free(rows.test);
    bspn_table_free(rows.train);
    return EXIT_SUCCESS;
}
