#include "flats.h"

#include <math.h>

const char *const COLUMN_NAMES[COLUMNS] = {"district", "bedrooms", "area", "rent"};

// Unlike rand(), this gives the same table on every platform.
static double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return ((double)(state >> 32) + 0.5) / 4294967296.0;
}

static double normal(void) {
    double radius = sqrt(-2 * log(uniform()));
    return radius * cos(acos(-1) * uniform());
}

void generate_flats(double (*flats)[COLUMNS], size_t rows) {
    for (size_t row = 0; row < rows; row++) {
        double *flat = flats[row];
        flat[DISTRICT] = floor(3 * uniform());
        flat[BEDROOMS] = floor(5 * uniform());
        flat[AREA] = round(30 + 20 * flat[BEDROOMS] + 4 * normal());
        flat[RENT] = (10 + 4 * flat[DISTRICT]) * flat[AREA] + 40 * normal();
    }
}

bspn_evaluator *learn_flats(const bspn_matrix *flats) {
    const bspn_variable variables[COLUMNS] = {
        {BSPN_CATEGORICAL, 3}, {BSPN_CATEGORICAL, 5}, {BSPN_HISTOGRAM, 0}, {BSPN_HISTOGRAM, 0}};
    bspn_model *untrained, *trained;
    bspn_evaluator *evaluator;
    check(bspn_model_new(variables, COLUMNS, flats, NULL, &untrained));
    check(bspn_fit(untrained, flats, NULL, NULL, &trained));
    check(bspn_evaluator_new(trained, NULL, &evaluator));
    bspn_model_free(trained);
    bspn_model_free(untrained);
    return evaluator;
}
