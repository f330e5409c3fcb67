// Fills in a table's missing cells, and says how sure each guess is: examples/run impute
#include "flats.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 10000 };

int main(void) {
    static double truth[ROWS][COLUMNS], table[ROWS][COLUMNS], means[ROWS][COLUMNS], variances[ROWS][COLUMNS];
    generate_flats(truth, ROWS);
    memcpy(table, truth, sizeof table);
    for (size_t row = 0; row < ROWS; row += 5) table[row][RENT] = NAN;
    for (size_t row = 0; row < ROWS; row += 7) table[row][BEDROOMS] = NAN;

    // The model learns from the table as it is, with its missing cells.
    bspn_matrix data = bspn_row_major(table, BSPN_F64, ROWS, COLUMNS);
    bspn_evaluator *evaluator = learn_flats(&data);

    // For a quantity, the mean has the least squared error.
    bspn_matrix_mut mean = bspn_row_major_mut(means, BSPN_F64, ROWS, COLUMNS);
    bspn_matrix_mut variance = bspn_row_major_mut(variances, BSPN_F64, ROWS, COLUMNS);
    check(bspn_moments(evaluator, &data, &mean, &variance));
    double num_missing = 0, squares = 0, covered = 0;
    for (size_t row = 0; row < ROWS; row += 5) {
        double error = means[row][RENT] - truth[row][RENT], deviation = sqrt(variances[row][RENT]);
        if (row < 20)
            printf("row %2zu: rent %4.0f +- %3.0f, truly %4.0f\n", row, means[row][RENT], deviation,
                   truth[row][RENT]);
        num_missing++;
        squares += error * error;
        covered += fabs(error) < 2 * deviation;
    }
    printf("typical error in rent: %.0f\n", sqrt(squares / num_missing));
    printf("rents within two deviations: %.0f%%\n", 100 * covered / num_missing);

    // A mean is no category. MPE gives values that the columns can hold, here in place.
    bspn_matrix_mut itself = bspn_row_major_mut(table, BSPN_F64, ROWS, COLUMNS);
    check(bspn_mpe(evaluator, &data, &itself));
    double guesses = 0, right = 0;
    for (size_t row = 0; row < ROWS; row += 7) {
        guesses++;
        right += table[row][BEDROOMS] == truth[row][BEDROOMS];
    }
    printf("bedrooms guessed right: %.0f%%\n", 100 * right / guesses);

    bspn_evaluator_free(evaluator);
    return 0;
}
