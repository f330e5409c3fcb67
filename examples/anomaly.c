// Finds the anomalous row among new ones, and the cell that is to blame: examples/run anomaly
#include "flats.h"

#include <stdio.h>

enum { KNOWN = 10000, NEW = 1000, SPOILED = 617 };

int main(void) {
    static double known[KNOWN][COLUMNS], fresh[NEW][COLUMNS], row_scores[NEW], cell_scores[NEW][COLUMNS];
    generate_flats(known, KNOWN);
    generate_flats(fresh, NEW);
    // An ordinary area, so no check of its column alone would notice, but not for this flat.
    fresh[SPOILED][AREA] += fresh[SPOILED][AREA] < 70 ? 50 : -50;
    printf("spoiled the area of row %d\n", SPOILED);

    bspn_matrix training = bspn_row_major(known, BSPN_F64, KNOWN, COLUMNS);
    bspn_evaluator *evaluator = learn_flats(&training);

    bspn_matrix data = bspn_row_major(fresh, BSPN_F64, NEW, COLUMNS);
    bspn_matrix_mut cells = bspn_row_major_mut(cell_scores, BSPN_F64, NEW, COLUMNS);
    check(bspn_anomaly_scores(evaluator, &data, row_scores, NEW, &cells));
    size_t row = highest_of(row_scores, NEW);
    printf("oddest row: %zu, with score %.1f\n", row, row_scores[row]);

    // A wrong cell makes the others look odd too. The scores compare across columns, so take the highest.
    printf("  %-8s  %7s  %7s\n", "column", "cell", "score");
    for (size_t column = 0; column < COLUMNS; column++)
        printf("  %-8s  %7.0f  %7.1f\n", COLUMN_NAMES[column], fresh[row][column], cell_scores[row][column]);
    printf("guilty cell: %s\n", COLUMN_NAMES[highest_of(cell_scores[row], COLUMNS)]);

    bspn_evaluator_free(evaluator);
    return 0;
}
