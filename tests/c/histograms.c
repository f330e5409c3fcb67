// Histogram columns and the queries about numbers, on a table whose distribution is known.
#include "check.h"

enum { YEAR, EMPLOYED, INCOME, UNSEEN, COLUMNS, PEOPLE = 2000 };

static bspn_model *model;
static bspn_evaluator *evaluator;

// Years are uniform from 2015 to 2024. Nine in ten people are employed, with an income that is uniform from
// 1000 to 3000, and the others have exactly 0. The last column is never observed.
static bspn_model *model_of_people(void) {
    static double people[PEOPLE][COLUMNS];
    for (int row = 0; row < PEOPLE; row++) {
        bool is_employed = row / 10 % 10 != 0;
        people[row][YEAR] = 2015 + row % 10;
        people[row][EMPLOYED] = is_employed;
        people[row][INCOME] = is_employed ? 1000 + 2000 * fmod(sqrt(2) * row + sqrt(row), 1) : 0;
        people[row][UNSEEN] = NAN;
    }
    bspn_matrix data = bspn_row_major(people, BSPN_F64, PEOPLE, COLUMNS);
    bspn_variable variables[COLUMNS];
    bspn_model *untrained, *trained;
    OK(bspn_infer_variables(&data, variables, COLUMNS));
    OK(bspn_model_new(variables, COLUMNS, &data, NULL, &untrained));
    OK(bspn_fit(untrained, &data, NULL, &device, &trained));
    bspn_model_free(untrained);
    return trained;
}

static bspn_matrix one_row(const double *cells) {
    return bspn_row_major(cells, BSPN_F64, 1, COLUMNS);
}

// P(least <= the column's cell <= most | EMPLOYED's cell), where NaN is no bound or no condition.
static double share(int column, double least, double most, double employed) {
    double lows[COLUMNS] = {NAN, NAN, NAN, NAN}, highs[COLUMNS] = {NAN, NAN, NAN, NAN}, log_share;
    const double known[COLUMNS] = {NAN, employed, NAN, NAN};
    lows[column] = least, highs[column] = most;
    bspn_matrix lower = one_row(lows), upper = one_row(highs), given = one_row(known);
    OK(bspn_log_interval_given(evaluator, &lower, &upper, NULL, &given, &log_share, 1));
    return exp(log_share);
}

static void numbers_are_inferred_to_be_histograms(void) {
    bspn_variable variables[COLUMNS];
    OK(bspn_model_variables(model, variables, COLUMNS));
    for (int column = 0; column < COLUMNS; column++) {
        CHECK(variables[column].family == (column == EMPLOYED ? BSPN_CATEGORICAL : BSPN_HISTOGRAM));
        CHECK(variables[column].num_values == (column == EMPLOYED ? 2 : 0));
    }
}

static void whole_numbers_have_edges_between_them(void) {
    double edges[11], step;
    size_t len;
    OK(bspn_model_bins(model, YEAR, &step, edges, LEN(edges), &len));
    CHECK(step == 1 && len == 11);
    for (size_t i = 0; i < len; i++) CHECK(edges[i] == 2014.5 + i);
    len = 0;
    REFUSED(bspn_model_bins(model, YEAR, NULL, edges, 10, &len), ARGUMENT, "room for 10");
    CHECK(len == 11);

    REFUSED(bspn_model_bins(model, EMPLOYED, NULL, NULL, 0, &len), ARGUMENT, "only a histogram has bins");
    REFUSED(bspn_model_bins(model, COLUMNS, NULL, NULL, 0, &len), ARGUMENT, "does not exist");
}

static void real_numbers_have_no_step_but_may_have_a_spike(void) {
    double edges[512], step;
    size_t len;
    OK(bspn_model_bins(model, INCOME, &step, edges, LEN(edges), &len));
    CHECK(step == 0 && edges[0] == 0 && edges[1] == 0);
    for (size_t i = 2; i < len; i++) CHECK(edges[i] > edges[i - 1]);
    NEAR(edges[len - 1], 3000, 20);
}

static void values_and_ranges_have_their_shares(void) {
    NEAR(share(YEAR, 2020, 2020, NAN), 0.1, 0.01);
    NEAR(share(YEAR, 2020, 2021, NAN), 0.2, 0.02);
    NEAR(share(YEAR, 2024, NAN, NAN), 0.1, 0.01);
    NEAR(share(INCOME, 0, 0, NAN), 0.1, 0.01);
    NEAR(share(INCOME, NAN, -1, NAN), 0, 1e-9);
    NEAR(share(INCOME, 0, 0, 0), 1, 0.03);
    NEAR(share(INCOME, 2500, NAN, 1), 0.25, 0.03);
}

static void quantiles_are_conditioned_on_the_other_cells(void) {
    // The incomes that these rows hold must not matter.
    const double rows[][COLUMNS] = {{NAN, 1, 0, NAN}, {NAN, 0, 2000, NAN}}, levels[] = {0.05, 0.55, 0.95};
    double incomes[2][3];
    int32_t years[2][3];
    bspn_matrix data = bspn_row_major(rows, BSPN_F64, 2, COLUMNS);
    bspn_matrix_mut reals = bspn_row_major_mut(incomes, BSPN_F64, 2, 3);
    bspn_matrix_mut integers = bspn_row_major_mut(years, BSPN_I32, 2, 3);
    OK(bspn_quantiles(evaluator, &data, INCOME, levels, 3, &reals));
    for (int i = 0; i < 3; i++) {
        NEAR(incomes[0][i], 1000 + 2000 * levels[i], 60);
        CHECK(incomes[1][i] == 0);
    }
    data.row_stride = 0, data.data = (double[]){NAN, 1, NAN, NAN};
    OK(bspn_quantiles(evaluator, &data, YEAR, levels, 3, &integers));
    CHECK(years[0][0] == 2015 && years[0][1] == 2020 && years[0][2] == 2024);
}

static void impute_fills_in_place_with_likeliest_values_and_medians(void) {
    double rows[][COLUMNS] = {{NAN, NAN, NAN, 7}, {2016, 0, NAN, 7}, {2016, NAN, 0, 7}};
    bspn_matrix data = bspn_row_major(rows, BSPN_F64, LEN(rows), COLUMNS);
    bspn_matrix_mut itself = bspn_row_major_mut(rows, BSPN_F64, LEN(rows), COLUMNS);
    OK(bspn_impute(evaluator, &data, &itself));
    CHECK((rows[0][YEAR] == 2019 || rows[0][YEAR] == 2020) && rows[0][EMPLOYED] == 1);
    // A tenth have 0, so the median is 4/9 of the way through the others.
    NEAR(rows[0][INCOME], 1000 + 2000 * 4 / 9.0, 60);
    const double unemployed[COLUMNS] = {2016, 0, 0, 7};
    for (int i = 0; i < COLUMNS; i++) CHECK(rows[1][i] == unemployed[i] && rows[2][i] == unemployed[i]);
}

static void a_column_without_bins_stays_missing(void) {
    size_t len = 99;
    double step = 99;
    OK(bspn_model_bins(model, UNSEEN, &step, NULL, 0, &len));
    CHECK(len == 0 && step == 0);

    const double absent[COLUMNS] = {2020, 1, 2000, NAN}, present[COLUMNS] = {2020, 1, 2000, 7};
    EXACT(score_row(model, present), score_row(model, absent));
    double cells[COLUMNS];
    bspn_matrix without = one_row(absent), with = one_row(present);
    bspn_matrix_mut out = bspn_row_major_mut(cells, BSPN_F64, 1, COLUMNS);
    OK(bspn_impute(evaluator, &without, &out));
    CHECK(isnan(cells[UNSEEN]) && cells[YEAR] == 2020);
    OK(bspn_anomaly_scores(evaluator, &with, NULL, 0, &out));
    CHECK(isnan(cells[UNSEEN]) && isfinite(cells[YEAR]));
    OK(bspn_sample(evaluator, NULL, 1, 0, &out));
    CHECK(isnan(cells[UNSEEN]) && isfinite(cells[YEAR]));
    out.cols = 1;
    OK(bspn_quantiles(evaluator, &without, UNSEEN, (double[]){0.5}, 1, &out));
    CHECK(isnan(cells[0]));

    bspn_matrix_mut integers = bspn_row_major_mut((int32_t[COLUMNS]){0}, BSPN_I32, 1, COLUMNS);
    REFUSED_AT(bspn_impute(evaluator, &without, &integers), DATA, "does not fit in i32", 0, UNSEEN);
}

enum { ORDINARY, WITH_GAP, EXTREME, CONTRADICTORY, CASES };
static const double SUSPECTS[CASES][COLUMNS] = {
    {2020, 1, 2000, NAN}, {2020, 1, NAN, NAN}, {20200, 1, 2000, NAN}, {2020, 0, 2000, NAN}};

typedef struct {
    double rows[CASES], cells[CASES][COLUMNS];
} Scores;

static Scores scores_of_suspects(void) {
    Scores scores;
    bspn_matrix data = bspn_row_major(SUSPECTS, BSPN_F64, CASES, COLUMNS);
    bspn_matrix_mut cells = bspn_row_major_mut(scores.cells, BSPN_F64, CASES, COLUMNS);
    OK(bspn_anomaly_scores(evaluator, &data, scores.rows, CASES, &cells));
    return scores;
}

static void anomaly_scores_catch_extreme_and_contradictory_cells(void) {
    Scores scores = scores_of_suspects();
    double usual = fmax(scores.rows[ORDINARY], scores.rows[WITH_GAP]);
    CHECK(usual < 1 && scores.rows[EXTREME] > 3 && scores.rows[CONTRADICTORY] > 3);
    CHECK(isnan(scores.cells[WITH_GAP][INCOME]));
    const double *extreme = scores.cells[EXTREME], *contradictory = scores.cells[CONTRADICTORY];
    CHECK(extreme[YEAR] > 3 + fmax(extreme[EMPLOYED], extreme[INCOME]));
    // Either of the two cells could be the wrong one.
    CHECK(fmin(contradictory[EMPLOYED], contradictory[INCOME]) > 2 + contradictory[YEAR]);
}

static void check_same(const double *found, const double *expected, size_t count) {
    for (size_t i = 0; i < count; i++) CHECK(isnan(expected[i]) ? isnan(found[i]) : found[i] == expected[i]);
}

static void anomaly_scores_go_where_they_are_asked_to(void) {
    const Scores expected = scores_of_suspects();
    double rows[CASES] = {0}, table[CASES * COLUMNS] = {0};
    bspn_matrix data = bspn_row_major(table, BSPN_F64, CASES, COLUMNS);
    bspn_matrix_mut itself = bspn_row_major_mut(table, BSPN_F64, CASES, COLUMNS);
    // The rows' scores go nowhere, apart, or over the data. The cells' go nowhere, or in place.
    const struct {
        double *rows;
        const bspn_matrix_mut *cells;
    } outputs[] = {{NULL, &itself}, {rows, &itself}, {table + COLUMNS + 1, NULL}};
    for (size_t i = 0; i < LEN(outputs); i++) {
        memcpy(table, SUSPECTS, sizeof table);
        OK(bspn_anomaly_scores(evaluator, &data, outputs[i].rows, outputs[i].rows ? CASES : 0,
                               outputs[i].cells));
        if (outputs[i].rows) check_same(outputs[i].rows, expected.rows, CASES);
        for (size_t row = 0; outputs[i].cells && row < CASES; row++)
            check_same(table + row * COLUMNS, expected.cells[row], COLUMNS);
    }
}

void test_histograms(void) {
    model = model_of_people();
    evaluator = evaluator_of(model);
    RUN(numbers_are_inferred_to_be_histograms);
    RUN(whole_numbers_have_edges_between_them);
    RUN(values_and_ranges_have_their_shares);
    RUN(quantiles_are_conditioned_on_the_other_cells);
    RUN(impute_fills_in_place_with_likeliest_values_and_medians);
    RUN(a_column_without_bins_stays_missing);
    RUN(anomaly_scores_go_where_they_are_asked_to);
    RUN(anomaly_scores_catch_extreme_and_contradictory_cells);
    RUN(real_numbers_have_no_step_but_may_have_a_spike);
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}
