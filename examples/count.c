// Estimates how many rows a query selects, as a database's planner asks: examples/run count
#include "flats.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 10000, QUERIES = 4, DISTRICTS = 3, VALUES = DISTRICTS + 5 };

static const char *const CONDITIONS[QUERIES] = {
    "bedrooms >= 3 AND rent <= 1200",
    "area BETWEEN 40 AND 80 AND rent >= 800",
    "district != 1 AND bedrooms <= 1 AND area >= 45",
    "area = 70",
};
// NaN leaves a side open, and equal bounds ask for one value.
static const double LOWER[QUERIES][COLUMNS] = {
    {NAN, 3, NAN, NAN}, {NAN, NAN, 40, 800}, {NAN, NAN, 45, NAN}, {NAN, NAN, 70, NAN}};
static const double UPPER[QUERIES][COLUMNS] = {
    {NAN, NAN, NAN, 1200}, {NAN, NAN, 80, NAN}, {NAN, 1, NAN, NAN}, {NAN, NAN, 70, NAN}};
// A weight for each district, then for each number of bedrooms. A zero leaves that value out.
static const uint8_t WEIGHTS[QUERIES][VALUES] = {
    {1, 1, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1, 1}, {1, 0, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1, 1}};

static int selects(size_t query, const double *flat) {
    for (size_t column = 0; column < COLUMNS; column++)
        if (flat[column] < LOWER[query][column] || flat[column] > UPPER[query][column]) return 0;
    return WEIGHTS[query][(int)flat[DISTRICT]] && WEIGHTS[query][DISTRICTS + (int)flat[BEDROOMS]];
}

static void show_counts(bspn_evaluator *evaluator, double (*flats)[COLUMNS]) {
    double logs[QUERIES];
    bspn_matrix lower = bspn_row_major(LOWER, BSPN_F64, QUERIES, COLUMNS);
    bspn_matrix upper = bspn_row_major(UPPER, BSPN_F64, QUERIES, COLUMNS);
    bspn_matrix weights = bspn_row_major(WEIGHTS, BSPN_U8, QUERIES, VALUES);
    check(bspn_log_interval(evaluator, &lower, &upper, &weights, logs, QUERIES));

    printf("estimated  counted  of %d rows\n", ROWS);
    for (size_t query = 0; query < QUERIES; query++) {
        int counted = 0;
        for (size_t row = 0; row < ROWS; row++) counted += selects(query, flats[row]);
        printf("%9.0f  %7d  WHERE %s\n", ROWS * exp(logs[query]), counted, CONDITIONS[query]);
    }
}

// Of the flats with some known cells, the share that a range selects.
static void show_share(bspn_evaluator *evaluator, double (*flats)[COLUMNS]) {
    const double least[COLUMNS] = {NAN, NAN, NAN, 1000}, most[COLUMNS] = {NAN, NAN, NAN, NAN};
    const double known[COLUMNS] = {1, 2, NAN, NAN};
    bspn_matrix lower = bspn_row_major(least, BSPN_F64, 1, COLUMNS);
    bspn_matrix upper = bspn_row_major(most, BSPN_F64, 1, COLUMNS);
    bspn_matrix given = bspn_row_major(known, BSPN_F64, 1, COLUMNS);
    double log_share;
    check(bspn_log_interval_given(evaluator, &lower, &upper, NULL, &given, &log_share, 1));

    double matching = 0, selected = 0;
    for (size_t row = 0; row < ROWS; row++) {
        if (flats[row][DISTRICT] != known[DISTRICT] || flats[row][BEDROOMS] != known[BEDROOMS]) continue;
        matching++;
        selected += flats[row][RENT] >= least[RENT];
    }
    printf("%8.0f%%  %6.0f%%  have rent >= 1000, given district = 1 AND bedrooms = 2\n", 100 * exp(log_share),
           100 * selected / matching);
}

int main(void) {
    static double flats[ROWS][COLUMNS];
    generate_flats(flats, ROWS);
    bspn_matrix data = bspn_row_major(flats, BSPN_F64, ROWS, COLUMNS);
    bspn_evaluator *evaluator = learn_flats(&data);
    show_counts(evaluator, flats);
    show_share(evaluator, flats);
    bspn_evaluator_free(evaluator);
    return 0;
}
