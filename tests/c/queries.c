// Queries beyond the likelihood: their answers, their outputs' layouts, and what they refuse.
#include "check.h"

enum { ROWS = 3, CELLS = 2 * ROWS };

static const double INCOMPLETE[ROWS][2] = {{NAN, 1}, {0, NAN}, {1, 2}};
static const double MODES[ROWS][2] = {{2, 1}, {0, 0}, {1, 2}};
static const double MEANS[ROWS][2] = {{1.3, 1}, {0, 0.35}, {1, 2}};
static const double VARIANCES[ROWS][2] = {{0.61, 0}, {0, 0.3275}, {0, 0}};
static const bspn_matrix incomplete = {INCOMPLETE, BSPN_F64, 0, ROWS, 2, 2, 1};

// Of the pair model.
static bspn_evaluator *evaluator;

static bspn_matrix_mut strided(double *first, ptrdiff_t down, ptrdiff_t across) {
    return (bspn_matrix_mut){first, BSPN_F64, 0, ROWS, 2, down, across};
}

static bspn_matrix to_read(bspn_matrix_mut m) {
    return (bspn_matrix){m.data, m.type, m.memory, m.rows, m.cols, m.row_stride, m.col_stride};
}

static double *cell_of(bspn_matrix_mut matrix, int index) {
    return (double *)matrix.data + index / 2 * matrix.row_stride + index % 2 * matrix.col_stride;
}

static void put_incomplete(bspn_matrix_mut matrix) {
    for (int i = 0; i < CELLS; i++) *cell_of(matrix, i) = INCOMPLETE[i / 2][i % 2];
}

static void check_holds(bspn_matrix_mut matrix, const double expected[ROWS][2]) {
    for (int i = 0; i < CELLS; i++) NEAR(*cell_of(matrix, i), expected[i / 2][i % 2], 1e-5);
}

static void conditionals_and_ranges_are_exact(void) {
    double logs[ROWS], cells[ROWS][2], probabilities[ROWS][3];
    bspn_matrix query = {(uint8_t[]){0, 1}, BSPN_U8, 0, ROWS, 2, 0, 1};
    OK(bspn_log_conditional(evaluator, &query, &incomplete, logs, ROWS));
    EXACT(logs[0], log(0.2));
    EXACT(logs[1], log(0.25));
    EXACT(logs[2], -INFINITY);

    bspn_matrix all_but_last = {(float[]){1, 1, 1, 1, 1, 0}, BSPN_F32, 0, ROWS, 6, 0, 1};
    OK(bspn_log_interval(evaluator, &query, &incomplete, NULL, logs, ROWS));
    EXACT(logs[2], log(0.5 * 0.3));
    OK(bspn_log_interval(evaluator, &query, &incomplete, &all_but_last, logs, ROWS));
    EXACT(logs[2], log(0.5 * 0.25));

    bspn_matrix_mut posterior = bspn_row_major_mut(probabilities, BSPN_F64, ROWS, 3),
                    out = strided(*cells, 2, 1);
    OK(bspn_posterior(evaluator, &incomplete, 1, &posterior));
    for (int i = 0; i < 3 * ROWS; i++) NEAR(probabilities[i / 3][i % 3], PAIR_PROBABILITIES[1][i % 3], 1e-5);
    OK(bspn_cell_log_conditionals(evaluator, &incomplete, &out));
    CHECK(isnan(cells[0][0]));
    EXACT(cells[2][1], log(0.05));
}

static void a_given_cell_is_in_its_range_or_not(void) {
    // The first cell is at least 1, and the second at most 1.
    bspn_matrix lower = {(double[]){1, NAN}, BSPN_F64, 0, ROWS, 2, 0, 1};
    bspn_matrix upper = {(double[]){NAN, 1}, BSPN_F64, 0, ROWS, 2, 0, 1};
    double rows[ROWS][2] = {{NAN, 1}, {0, NAN}, {2, NAN}}, apart[ROWS];
    bspn_matrix given = bspn_row_major(rows, BSPN_F64, ROWS, 2);
    double *const outputs[] = {apart, &rows[1][0]};
    for (size_t i = 0; i < LEN(outputs); i++) {
        OK(bspn_log_interval_given(evaluator, &lower, &upper, NULL, &given, outputs[i], ROWS));
        EXACT(outputs[i][0], log(0.8));
        EXACT(outputs[i][1], -INFINITY);
        EXACT(outputs[i][2], log(0.95));
    }
}

static void quantiles_may_overwrite_their_levels_or_their_data(void) {
    const double levels[] = {0.1, 0.8}, expected[ROWS][2] = {{0, 1}, {0, 1}, {0, 1}};
    double memory[CELLS] = {levels[0], levels[1]};
    bspn_matrix_mut out = strided(memory, 2, 1);
    OK(bspn_quantiles(evaluator, &incomplete, 1, memory, 2, &out));
    check_holds(out, expected);
    put_incomplete(out);
    bspn_matrix itself = to_read(out);
    OK(bspn_quantiles(evaluator, &itself, 1, levels, 2, &out));
    check_holds(out, expected);
    REFUSED(bspn_quantiles(evaluator, &itself, 1, (double[]){0.5, NAN}, 2, &out), ARGUMENT,
            "levels[1] is NaN");
}

static void any_strides_are_written_apart_or_in_place(void) {
    const ptrdiff_t strides[][2] = {{2, 1}, {1, ROWS}, {-2, 1}, {2, -1}, {-1, -ROWS}, {7, 2}, {-2, 9}};
    for (size_t i = 0; i < LEN(strides); i++) {
        double memory[40];
        for (size_t j = 0; j < LEN(memory); j++) memory[j] = 42;
        bspn_matrix_mut out = strided(memory + 20, strides[i][0], strides[i][1]);
        bspn_matrix itself = to_read(out);
        OK(bspn_mpe(evaluator, &incomplete, &out));
        check_holds(out, MODES);
        put_incomplete(out);
        OK(bspn_impute(evaluator, &itself, &out));
        check_holds(out, MODES);
        put_incomplete(out);
        OK(bspn_moments(evaluator, &itself, &out, NULL));
        check_holds(out, MEANS);
        size_t untouched = 0;
        for (size_t j = 0; j < LEN(memory); j++) untouched += memory[j] == 42;
        CHECK(untouched == LEN(memory) - CELLS);
    }
}

static void tables_may_be_interleaved(void) {
    // Cell by cell, row by row, and column by column.
    const ptrdiff_t layouts[][3] = {{1, 6, 3}, {2, 6, 1}, {ROWS, 1, 3 * ROWS}};
    for (size_t i = 0; i < LEN(layouts); i++) {
        double memory[3 * CELLS];
        bspn_matrix_mut tables[3];
        for (int j = 0; j < 3; j++)
            tables[j] = strided(memory + j * layouts[i][0], layouts[i][1], layouts[i][2]);
        put_incomplete(tables[1]);
        bspn_matrix data = to_read(tables[1]);
        OK(bspn_moments(evaluator, &data, &tables[2], &tables[0]));
        check_holds(tables[2], MEANS);
        check_holds(tables[0], VARIANCES);
        OK(bspn_moments(evaluator, &data, &tables[0], &tables[1]));
        check_holds(tables[0], MEANS);
        check_holds(tables[1], VARIANCES);
    }
}

static void overlaps_are_refused(void) {
    double memory[4 * CELLS] = {0};
    bspn_matrix_mut whole = strided(memory + CELLS, 2, 1), narrower = whole;
    narrower.type = BSPN_F32;
    const bspn_matrix_mut others[] = {strided(memory + CELLS + 1, 2, 1), strided(memory + 1, 2, 1),
                                      strided(memory + CELLS, 1, ROWS), strided(memory + CELLS + 4, -2, 1),
                                      narrower};
    bspn_matrix data = to_read(whole), first_row = data;
    for (size_t i = 0; i < LEN(others); i++) {
        REFUSED(bspn_mpe(evaluator, &data, &others[i]), ARGUMENT, "out overlaps data");
        REFUSED(bspn_impute(evaluator, &data, &others[i]), ARGUMENT, "out overlaps data");
        REFUSED(bspn_quantiles(evaluator, &data, 0, (double[]){0, 1}, 2, &others[i]), ARGUMENT,
                "out overlaps data");
        REFUSED(bspn_anomaly_scores(evaluator, &data, NULL, 0, &others[i]), ARGUMENT, "cells overlaps data");
        REFUSED(bspn_moments(evaluator, &incomplete, &whole, &others[i]), ARGUMENT, "variance overlaps mean");
    }
    REFUSED(bspn_moments(evaluator, &data, &whole, &whole), ARGUMENT, "variance overlaps mean");
    first_row.rows = 1;
    REFUSED(bspn_sample(evaluator, &first_row, 0, 0, &whole), ARGUMENT, "out overlaps evidence");

    const bspn_matrix_mut folded[] = {strided(memory, 0, 1), strided(memory, 2, 0), strided(memory, 1, 2)};
    for (size_t i = 0; i < LEN(folded); i++)
        REFUSED(bspn_sample(evaluator, NULL, 0, 0, &folded[i]), ARGUMENT, "make cells overlap");
}

static void samples_fill_any_type_and_continue_from_a_row(void) {
    enum { MANY = 200, SKIPPED = 150 };
    uint8_t all[MANY][2];
    int64_t last[MANY - SKIPPED][2];
    bspn_matrix_mut bytes = bspn_row_major_mut(all, BSPN_U8, MANY, 2);
    bspn_matrix_mut integers = bspn_row_major_mut(last, BSPN_I64, LEN(last), 2);
    bspn_matrix evidence = bspn_row_major(INCOMPLETE, BSPN_F64, 1, 2);
    OK(bspn_sample(evaluator, &evidence, 9, 0, &bytes));
    OK(bspn_sample(evaluator, &evidence, 9, SKIPPED, &integers));
    int seen = 0;
    for (size_t row = 0; row < LEN(last); row++) {
        CHECK(last[row][0] == all[SKIPPED + row][0] && last[row][1] == 1);
        seen |= 1 << last[row][0];
    }
    CHECK(seen == 7);
    bytes.rows = ROWS;
    REFUSED_AT(bspn_moments(evaluator, &incomplete, &bytes, NULL), DATA, "does not fit in u8", 0, 0);
}

static void null_is_refused_by_name(void) {
    double memory[CELLS];
    bspn_matrix_mut out = strided(memory, 2, 1), nowhere = strided(NULL, 2, 1);
    REFUSED(bspn_log_conditional(NULL, &incomplete, &incomplete, memory, ROWS), ARGUMENT, "evaluator");
    REFUSED(bspn_log_conditional(evaluator, NULL, &incomplete, memory, ROWS), ARGUMENT, "query");
    REFUSED(bspn_log_conditional(evaluator, &incomplete, NULL, memory, ROWS), ARGUMENT, "given");
    REFUSED(bspn_log_conditional(evaluator, &incomplete, &incomplete, NULL, ROWS), ARGUMENT, "out");
    REFUSED(bspn_log_interval(NULL, &incomplete, &incomplete, NULL, memory, ROWS), ARGUMENT, "evaluator");
    REFUSED(bspn_log_interval(evaluator, NULL, &incomplete, NULL, memory, ROWS), ARGUMENT, "lower");
    REFUSED(bspn_log_interval(evaluator, &incomplete, NULL, NULL, memory, ROWS), ARGUMENT, "upper");
    REFUSED(bspn_log_interval_given(evaluator, &incomplete, &incomplete, NULL, NULL, memory, ROWS), ARGUMENT,
            "given");
    REFUSED(bspn_quantiles(evaluator, &incomplete, 0, NULL, 2, &out), ARGUMENT, "levels");
    REFUSED(bspn_impute(evaluator, NULL, &out), ARGUMENT, "data");
    REFUSED(bspn_anomaly_scores(evaluator, &incomplete, NULL, ROWS, NULL), ARGUMENT, "rows and cells");
    REFUSED(bspn_anomaly_scores(evaluator, &incomplete, NULL, 0, &nowhere), ARGUMENT, "cells");
    REFUSED(bspn_posterior(evaluator, NULL, 0, &out), ARGUMENT, "data");
    REFUSED(bspn_moments(NULL, &incomplete, &out, NULL), ARGUMENT, "evaluator");
    REFUSED(bspn_moments(evaluator, NULL, &out, NULL), ARGUMENT, "data");
    REFUSED(bspn_moments(evaluator, &incomplete, NULL, &out), ARGUMENT, "mean");
    REFUSED(bspn_moments(evaluator, &incomplete, &out, &nowhere), ARGUMENT, "variance");
    REFUSED(bspn_cell_log_conditionals(evaluator, NULL, &out), ARGUMENT, "data");
    REFUSED(bspn_mpe(NULL, &incomplete, &out), ARGUMENT, "evaluator");
    REFUSED(bspn_mpe(evaluator, &incomplete, &nowhere), ARGUMENT, "out");
    REFUSED(bspn_sample(evaluator, NULL, 0, 0, NULL), ARGUMENT, "out");
    REFUSED(bspn_evaluator_set_out_of_domain(NULL, BSPN_OUT_OF_DOMAIN_ERROR), ARGUMENT, "evaluator");
}

static void wrong_shapes_are_refused(void) {
    double memory[4 * CELLS];
    bspn_matrix_mut out = strided(memory, 2, 1), longer = bspn_row_major_mut(memory, BSPN_F64, ROWS + 1, 2);
    bspn_matrix narrow = bspn_row_major(INCOMPLETE, BSPN_F64, ROWS, 1);
    REFUSED(bspn_mpe(evaluator, &incomplete, &longer), ARGUMENT, "out has 4 rows");
    REFUSED(bspn_mpe(evaluator, &narrow, &out), DATA, "1 columns");
    REFUSED(bspn_sample(evaluator, &incomplete, 0, 0, &longer), ARGUMENT, "evidence has 3 rows");
    REFUSED(bspn_posterior(evaluator, &incomplete, 0, &out), ARGUMENT, "not 3 and 3");
    REFUSED(bspn_posterior(evaluator, &incomplete, UINT32_MAX, &out), ARGUMENT, "does not exist");
    REFUSED(bspn_log_conditional(evaluator, &incomplete, &incomplete, memory, ROWS - 1), ARGUMENT,
            "room for 2");
    REFUSED(bspn_log_interval(evaluator, &incomplete, &incomplete, &incomplete, memory, ROWS), ARGUMENT,
            "value_weights");
    REFUSED(bspn_quantiles(evaluator, &incomplete, 0, (double[]){0.5}, 1, &out), ARGUMENT, "not 3 and 1");
    REFUSED(bspn_anomaly_scores(evaluator, &incomplete, memory, ROWS - 1, NULL), ARGUMENT,
            "rows has room for 2");
    REFUSED(bspn_anomaly_scores(evaluator, &incomplete, NULL, 0, &longer), ARGUMENT, "cells has 4 rows");
    bspn_matrix shorter = bspn_row_major(INCOMPLETE, BSPN_F64, ROWS - 1, 2);
    REFUSED(bspn_log_interval_given(evaluator, &incomplete, &incomplete, NULL, &shorter, memory, ROWS),
            ARGUMENT, "given has 2");
    out.type = BSPN_I64 + 1;
    REFUSED(bspn_mpe(evaluator, &incomplete, &out), ARGUMENT, "type is 5");
}

static void queries_on_zero_rows_need_no_buffers(void) {
    bspn_matrix none = bspn_row_major(NULL, BSPN_F64, 0, 2);
    bspn_matrix_mut out = bspn_row_major_mut(NULL, BSPN_F64, 0, 2), probabilities = out;
    probabilities.cols = 3;
    OK(bspn_log_conditional(evaluator, &none, &none, NULL, 0));
    OK(bspn_log_interval(evaluator, &none, &none, NULL, NULL, 0));
    OK(bspn_log_interval_given(evaluator, &none, &none, NULL, &none, NULL, 0));
    OK(bspn_quantiles(evaluator, &none, 0, (double[]){0, 1}, 2, &out));
    OK(bspn_impute(evaluator, &none, &out));
    OK(bspn_anomaly_scores(evaluator, &none, NULL, 0, &out));
    OK(bspn_posterior(evaluator, &none, 0, &probabilities));
    OK(bspn_moments(evaluator, &none, &out, &out));
    OK(bspn_cell_log_conditionals(evaluator, &none, &out));
    OK(bspn_mpe(evaluator, &none, &out));
    OK(bspn_sample(evaluator, NULL, 0, 0, &out));
}

static void each_policy_treats_an_unseen_category(void) {
    bspn_matrix unseen = bspn_row_major((int32_t[]){1, 3}, BSPN_I32, 1, 2);
    double score;
    OK(bspn_evaluator_set_out_of_domain(evaluator, BSPN_OUT_OF_DOMAIN_IMPOSSIBLE));
    OK(bspn_log_likelihood(evaluator, &unseen, &score, 1));
    EXACT(score, -INFINITY);
    OK(bspn_evaluator_set_out_of_domain(evaluator, BSPN_OUT_OF_DOMAIN_MISSING));
    REFUSED(bspn_evaluator_set_out_of_domain(evaluator, 3), ARGUMENT, "policy is 3");
    OK(bspn_log_likelihood(evaluator, &unseen, &score, 1));
    EXACT(score, log(0.3));
    OK(bspn_evaluator_set_out_of_domain(evaluator, BSPN_OUT_OF_DOMAIN_ERROR));
    REFUSED_AT(bspn_log_likelihood(evaluator, &unseen, &score, 1), DATA, "3.0 is not", 0, 1);
}

static void hard_em_counts_the_observed_cells(void) {
    bspn_model *model = pair_model(), *trained;
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.method = BSPN_METHOD_HARD_EM;
    options.num_iter = 1;
    options.batch_fraction = options.step_size = 1;
    options.pseudocount = 0;
    OK(bspn_fit(model, &incomplete, &options, &device, &trained));
    EXACT(score_row(trained, INCOMPLETE[2]), log(0.25));
    bspn_model_free(trained);
    bspn_model_free(model);
}

void test_queries(void) {
    bspn_model *model = pair_model();
    evaluator = evaluator_of(model);
    bspn_model_free(model);
    RUN(conditionals_and_ranges_are_exact);
    RUN(a_given_cell_is_in_its_range_or_not);
    RUN(quantiles_may_overwrite_their_levels_or_their_data);
    RUN(any_strides_are_written_apart_or_in_place);
    RUN(tables_may_be_interleaved);
    RUN(overlaps_are_refused);
    RUN(samples_fill_any_type_and_continue_from_a_row);
    RUN(null_is_refused_by_name);
    RUN(wrong_shapes_are_refused);
    RUN(queries_on_zero_rows_need_no_buffers);
    RUN(each_policy_treats_an_unseen_category);
    RUN(hard_em_counts_the_observed_cells);
    bspn_evaluator_free(evaluator);
}
