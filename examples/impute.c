// Fills in a table's missing cells, and says how sure each guess is: examples/run impute
#include "flats.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 10000 };

int main(void) {
    static double truth[ROWS][COLUMNS], table[ROWS][COLUMNS], intervals[ROWS][2];
    generate_flats(truth, ROWS);
    memcpy(table, truth, sizeof table);
    for (size_t row = 0; row < ROWS; row += 5) table[row][RENT] = NAN;
    for (size_t row = 0; row < ROWS; row += 7) table[row][BEDROOMS] = NAN;

    // The model learns from the table as it is, with its missing cells.
    bspn_matrix data = bspn_row_major(table, BSPN_F64, ROWS, COLUMNS);
    bspn_evaluator *evaluator = learn_flats(&data);

    // The intervals come first, because afterwards the guessed bedrooms would count as known.
    const double levels[] = {0.05, 0.95};
    bspn_matrix_mut ends = bspn_row_major_mut(intervals, BSPN_F64, ROWS, 2);
    check(bspn_quantiles(evaluator, &data, RENT, levels, 2, &ends));

    // One call fills categories and numbers alike, here in place.
    bspn_matrix_mut itself = bspn_row_major_mut(table, BSPN_F64, ROWS, COLUMNS);
    check(bspn_impute(evaluator, &data, &itself));

    double rents = 0, squares = 0, covered = 0;
    for (size_t row = 0; row < ROWS; row += 5) {
        double guess = table[row][RENT], rent = truth[row][RENT];
        double low = intervals[row][0], high = intervals[row][1];
        if (row < 20)
            printf("row %2zu: rent %4.0f (%4.0f to %4.0f), truly %4.0f\n", row, guess, low, high, rent);
        rents++;
        squares += (guess - rent) * (guess - rent);
        covered += low <= rent && rent <= high;
    }
    printf("typical error in rent: %.0f\n", sqrt(squares / rents));
    printf("rents within their 90%% interval: %.0f%%\n", 100 * covered / rents);

    double guesses = 0, right = 0;
    for (size_t row = 0; row < ROWS; row += 7) {
        guesses++;
        right += table[row][BEDROOMS] == truth[row][BEDROOMS];
    }
    printf("bedrooms guessed right: %.0f%%\n", 100 * right / guesses);

    bspn_evaluator_free(evaluator);
    return 0;
}
