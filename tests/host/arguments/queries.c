// Queries, on a model of two independent columns whose every answer has a closed form.
#include "sweep.h"

static bspn_model *model;
static bspn_evaluator *evaluator;
static Table data, other, weights, condition, out, variance;
static double logs[8];

static const double CELLS[] = {2, NAN, 0, 1};

#define EACH_ROW(table) for (size_t row = 0; row < (table).matrix.rows; row++)
#define EACH_CELL(table) EACH_ROW(table) for (size_t column = 0; column < (table).matrix.cols; column++)

static double log_of(size_t column, double cell) {
    if (isnan(cell)) return 0;
    CHECK(cell == 0 || cell == 1 || cell == 2);
    return log(PAIR_PROBABILITIES[column][(int)cell]);
}

static double log_of_row(const double *cells) {
    return log_of(0, cells[0]) + log_of(1, cells[1]);
}

static void log_likelihood(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    double *scores = array(logs, &data);
    if (!accepted(bspn_log_likelihood(POINTER(evaluator), rows, scores, SIZE(ROWS)))) return;
    EACH_ROW(data) EXACT(scores[row], log_of_row(data.cells[row]));
}

static void log_conditional(void) {
    const bspn_matrix *query = input(&data, "query", 2, CELLS);
    const bspn_matrix *given = input(&other, "given", 2, (double[]){NAN, 1, 0, NAN});
    double *scores = array(array(logs, &data), &other);
    if (!accepted(bspn_log_conditional(POINTER(evaluator), query, given, scores, SIZE(ROWS)))) return;
    EACH_ROW(data) {
        double expected = 0;
        for (size_t column = 0; column < 2; column++) {
            double asked = data.cells[row][column], known = other.cells[row][column];
            expected += isnan(known) ? log_of(column, asked) : isnan(asked) || asked == known ? 0 : -INFINITY;
        }
        EXACT(scores[row], expected);
    }
}

static void ranges(bool has_given) {
    const bspn_matrix *lower = input(&data, "lower", 2, (double[]){0.5, NAN, 0, 1});
    const bspn_matrix *upper = input(&other, "upper", 2, (double[]){2, 1, NAN, 1});
    const bspn_matrix *factors =
        input(&weights, "value_weights", 6, (double[]){2, 1, 3, 1, 0, 1, 1, 1, 2, 1, 4, 1});
    double *scores = array(array(array(logs, &data), &other), &weights);
    bspn_error *error;
    if (has_given) {
        const bspn_matrix *given = input(&condition, "given", 2, (double[]){2, NAN, NAN, 1});
        scores = array(scores, &condition);
        error = bspn_log_interval_given(POINTER(evaluator), lower, upper, factors, given, scores, SIZE(ROWS));
    } else {
        error = bspn_log_interval(POINTER(evaluator), lower, upper, factors, scores, SIZE(ROWS));
    }
    if (!accepted(error)) return;
    EACH_ROW(data) {
        double masses[2] = {0, 0};
        for (size_t i = 0; i < 6; i++) {
            size_t column = i / 3, value = i % 3;
            if (value < data.cells[row][column] || value > other.cells[row][column]) continue;
            double known = has_given ? condition.cells[row][column] : NAN;
            double probability = isnan(known) ? PAIR_PROBABILITIES[column][value] : value == known;
            masses[column] += probability * (factors ? weights.cells[row][i] : 1);
        }
        EXACT(scores[row], log(masses[0]) + log(masses[1]));
    }
}

static void log_interval(void) {
    ranges(false);
}

static void log_interval_given(void) {
    ranges(true);
}

static void posterior(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    uint32_t asked = LAYER(1, 2);
    if (!accepted(bspn_posterior(POINTER(evaluator), rows, asked, output(&out, "out", 3, &data)))) return;
    CHECK(out.matrix.rows == data.matrix.rows && out.matrix.cols == 3);
    EACH_CELL(out) NEAR(cell_of(&out, row, column), PAIR_PROBABILITIES[asked][column], 1e-5);
}

static void quantiles(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    const bspn_matrix_mut *values = output(&out, "out", 2, &data);
    const double levels[] = {REAL(0.1), 0.8};
    uint32_t asked = LAYER(1, 2);
    if (!accepted(bspn_quantiles(POINTER(evaluator), rows, asked, POINTER(&levels[0]), SIZE(2), values)))
        return;
    CHECK(out.matrix.rows == data.matrix.rows && out.matrix.cols == 2);
    const double *p = PAIR_PROBABILITIES[asked];
    EACH_CELL(out) {
        double level = levels[column];
        CHECK(level >= 0 && level <= 1 &&
              cell_of(&out, row, column) == (level > p[0]) + (level > p[0] + p[1]));
    }
}

static void anomaly_scores(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    const bspn_matrix_mut *cells = output(&out, "cells", 2, &data);
    double *scores = array(array(logs, &data), &out);
    if (!accepted(bspn_anomaly_scores(POINTER(evaluator), rows, scores, SIZE(ROWS), cells))) return;
    // Scores are calibrated on samples and have no closed form, so they are held to those of a plain call.
    double row_scores[ROWS], cell_scores[ROWS][2];
    bspn_matrix plain = {data.cells, BSPN_F64, 0, data.matrix.rows, 2, MOST_COLUMNS, 1};
    bspn_matrix_mut apart = bspn_row_major_mut(cell_scores, BSPN_F64, data.matrix.rows, 2);
    OK(bspn_anomaly_scores(evaluator, &plain, row_scores, ROWS, &apart));
    if (scores) EACH_ROW(data) EXACT(scores[row], row_scores[row]);
    // Where the two outputs share memory, the rows' scores are written last.
    if (!cells || (uintptr_t)scores - (uintptr_t)out.memory < sizeof out.memory) return;
    EACH_CELL(data) {
        double found = cell_of(&out, row, column);
        CHECK(isnan(found) == isnan(data.cells[row][column]));
        if (!isnan(found)) EXACT(found, cell_scores[row][column]);
    }
}

static void moments(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    const bspn_matrix_mut *means = output(&out, "mean", 2, &data);
    const bspn_matrix_mut *variances = output(&variance, "variance", 2, &out);
    if (!accepted(bspn_moments(POINTER(evaluator), rows, means, variances))) return;
    EACH_CELL(data) {
        const double *p = PAIR_PROBABILITIES[column], cell = data.cells[row][column], mean = p[1] + 2 * p[2];
        NEAR(cell_of(&out, row, column), isnan(cell) ? mean : cell, 1e-5);
        if (variances)
            NEAR(cell_of(&variance, row, column), isnan(cell) ? p[1] + 4 * p[2] - mean * mean : 0, 1e-5);
    }
}

static void cell_log_conditionals(void) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    if (!accepted(bspn_cell_log_conditionals(POINTER(evaluator), rows, output(&out, "out", 2, &data))))
        return;
    EACH_CELL(data) {
        double cell = data.cells[row][column], found = cell_of(&out, row, column);
        CHECK(isnan(found) == isnan(cell));
        if (!isnan(cell)) EXACT(found, log_of(column, cell));
    }
}

// With independent categories, the likeliest row has each column's likeliest value.
static void fill_with_modes(__typeof__(bspn_mpe) *query) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    if (!accepted(query(POINTER(evaluator), rows, output(&out, "out", 2, &data)))) return;
    const double modes[] = {2, 0};
    EACH_CELL(data) {
        double cell = data.cells[row][column];
        CHECK(cell_of(&out, row, column) == (isnan(cell) ? modes[column] : cell));
    }
}

static void mpe(void) {
    fill_with_modes(bspn_mpe);
}

static void impute(void) {
    fill_with_modes(bspn_impute);
}

static void sample(void) {
    const bspn_matrix *evidence = input(&data, "evidence", 2, CELLS);
    if (!accepted(bspn_sample(POINTER(evaluator), evidence, U64(5), U64(7), output(&out, "out", 2, &data))))
        return;
    EACH_CELL(out) {
        double given = evidence ? data.cells[data.matrix.rows == 1 ? 0 : row][column] : NAN;
        double drawn = cell_of(&out, row, column);
        CHECK(isnan(given) ? log_of(column, drawn) < 0 : drawn == given);
    }
}

static void layer_logs(bool are_gradients) {
    const bspn_matrix *rows = input(&data, "data", 2, CELLS);
    bspn_layer layer = LAYER(PAIR_LEAVES, 3);
    size_t len = 0, *needed = POINTER(&len);
    double *nodes = array(logs, &data);
    __typeof__(bspn_layer_log_values) *query =
        are_gradients ? bspn_layer_log_gradients : bspn_layer_log_values;
    if (!accepted(query(POINTER(evaluator), rows, layer, nodes, SIZE(2 * ROWS), needed))) return;
    CHECK(!needed || len == (layer == PAIR_LEAVES ? 2 : 1) * data.matrix.rows);
    if (nodes && layer != PAIR_LEAVES)
        EACH_ROW(data) EXACT(nodes[row], are_gradients ? 0 : log_of_row(data.cells[row]));
    if (nodes && layer == PAIR_LEAVES) EACH_CELL(data) {
            size_t factor = are_gradients ? 1 - column : column;
            EXACT(nodes[column * data.matrix.rows + row], log_of(factor, data.cells[row][factor]));
        }
}

static void layer_log_values(void) {
    layer_logs(false);
}

static void layer_log_gradients(void) {
    layer_logs(true);
}

static void evaluator_new(void) {
    bspn_evaluator *made;
    if (!accepted(bspn_evaluator_new(POINTER(model), device_options(), POINTER(&made)))) return;
    const bspn_evaluator *asked = POINTER(made);
    CHECK(strncmp(bspn_evaluator_device(asked), asked ? "c" : "", 1) == 0);
    uint32_t policy = U32(BSPN_OUT_OF_DOMAIN_IMPOSSIBLE);
    bspn_matrix out_of_domain = bspn_row_major((uint8_t[]){1, 9}, BSPN_U8, 1, 2);
    if (accepted(bspn_evaluator_set_model(POINTER(made), POINTER(model))) &&
        accepted(bspn_evaluator_set_out_of_domain(POINTER(made), policy)) &&
        accepted(bspn_log_likelihood(made, &out_of_domain, logs, 1))) {
        CHECK(policy != BSPN_OUT_OF_DOMAIN_ERROR);
        EXACT(logs[0], policy == BSPN_OUT_OF_DOMAIN_MISSING ? log_of(0, 1) : -INFINITY);
    }
    bspn_evaluator_free(made);
}

static void log_matmul(void) {
    float a[8] = {(float)REAL(-1), 2, 3, -4, 0, 1, 2, 3}, b[8] = {1, (float)REAL(0), -2, 5, 1, 1, 0, 2},
          own[8];
    float left[8], right[8], *const places[] = {own, NULL, a, b}, *product = places[1 + turn_of("out", 3)];
    memcpy(left, a, sizeof a), memcpy(right, b, sizeof b);
    size_t batch = SIZE(2), m = SIZE(2), k = SIZE(2), n = SIZE(2);
    uint32_t flags = U32(0);
    if (!accepted(bspn_log_matmul(POINTER(&a[0]), POINTER(&b[0]), product, batch, m, k, n, flags, SIZE(2))))
        return;
    for (size_t at = 0; at < batch * m * n; at++) {
        size_t matrix = at / (m * n), row = at / n % m, column = at % n;
        double sum = 0;
        for (size_t i = 0; i < k; i++) {
            sum += exp(left[matrix * m * k + (flags ? i * m + row : row * k + i)] +
                       right[(matrix * k + i) * n + column]);
        }
        EXACT(product[at], sum > 0 ? log(sum) : -INFINITY);
    }
}

static void row_major(void) {
    double *cells = POINTER(&logs[0]);
    uint32_t type = U32(BSPN_I32);
    size_t rows = SIZE(3), columns = SIZE(2);
    bspn_matrix matrix = bspn_row_major(cells, type, rows, columns);
    bspn_matrix_mut twin = bspn_row_major_mut(cells, type, rows, columns);
    bspn_matrix expected = {cells, type, 0, rows, columns, (ptrdiff_t)columns, 1};
    CHECK(memcmp(&matrix, &expected, sizeof expected) == 0 && memcmp(&twin, &expected, sizeof expected) == 0);
}

static void error_getters(void) {
    bspn_error *error = bspn_evaluator_set_model(NULL, NULL), *asked = POINTER(error);
    CHECK(bspn_error_code(asked) == (asked ? BSPN_ERROR_ARGUMENT : 0));
    CHECK(strcmp(bspn_error_message(asked), asked ? "evaluator is NULL" : "") == 0);
    CHECK(bspn_error_row(asked) == -1 && bspn_error_column(asked) == -1 && *bspn_version());
    bspn_error_free(error);
}

void awkward_arguments_to_queries(void) {
    model = pair_model();
    evaluator = evaluator_of(model);
    SWEEP(log_likelihood);
    SWEEP(log_conditional);
    SWEEP(log_interval);
    SWEEP(log_interval_given);
    SWEEP(posterior);
    SWEEP(quantiles);
    SWEEP(anomaly_scores);
    SWEEP(moments);
    SWEEP(cell_log_conditionals);
    SWEEP(mpe);
    SWEEP(impute);
    SWEEP(sample);
    SWEEP(layer_log_values);
    SWEEP(layer_log_gradients);
    SWEEP(evaluator_new);
    SWEEP(log_matmul);
    SWEEP(row_major);
    SWEEP(error_getters);
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}
