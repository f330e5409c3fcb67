// Finds the anomalous row among new ones, and the cell that is to blame: examples/run anomaly
#include "flats.h"

#include <stdio.h>

enum { KNOWN = 10000, NEW = 1000, SPOILED = 617 };

static size_t least_of(const double *values, size_t count) {
    size_t least = 0;
    for (size_t i = 1; i < count; i++) least = values[i] < values[least] ? i : least;
    return least;
}

int main(void) {
    static double known[KNOWN][COLUMNS], fresh[NEW][COLUMNS], scores[NEW];
    generate_flats(known, KNOWN);
    generate_flats(fresh, NEW);
    // An ordinary area, so no check of its column alone would notice, but not for this flat.
    fresh[SPOILED][AREA] += fresh[SPOILED][AREA] < 70 ? 50 : -50;
    printf("spoiled the area of row %d\n", SPOILED);

    bspn_matrix training = bspn_row_major(known, BSPN_F64, KNOWN, COLUMNS);
    bspn_evaluator *evaluator = learn_flats(&training);

    bspn_matrix rows = bspn_row_major(fresh, BSPN_F64, NEW, COLUMNS);
    check(bspn_log_likelihood(evaluator, &rows, scores, NEW));
    size_t row = least_of(scores, NEW);
    printf("least likely row: %zu, with log-likelihood %.1f\n", row, scores[row]);

    // A wrong cell makes its neighbours look odd too, but without it the rest of the row is ordinary.
    double logs[COLUMNS];
    bspn_matrix suspect = bspn_row_major(fresh[row], BSPN_F64, 1, COLUMNS);
    bspn_matrix_mut out = bspn_row_major_mut(logs, BSPN_F64, 1, COLUMNS);
    check(bspn_cell_log_conditionals(evaluator, &suspect, &out));
    printf("  %-8s  %7s  log p(cell | the others)\n", "column", "cell");
    for (size_t column = 0; column < COLUMNS; column++)
        printf("  %-8s  %7.1f  %7.1f\n", COLUMN_NAMES[column], fresh[row][column], logs[column]);
    printf("guilty cell: %s\n", COLUMN_NAMES[least_of(logs, COLUMNS)]);

    bspn_evaluator_free(evaluator);
    return 0;
}
