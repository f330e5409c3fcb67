// The names and files that the manual's C fragments take for granted. See tests/docs/run.
#include <blockspn.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "includes"

static void check(bspn_error *error) {
    if (!error) return;
    fprintf(stderr, "%s\n", bspn_error_message(error));
    exit(EXIT_FAILURE);
}

int main(void) {
    // A binary column, and two real ones that follow it.
    enum { rows = 200, cols = 3 };
    double cells[rows * cols], scores[rows];
    for (int i = 0; i < rows * cols; i++) cells[i] = i / cols % 2 + (i % cols > 0) * sin(i);
    bspn_matrix data = bspn_row_major(cells, BSPN_F64, rows, cols);
    bspn_variable variables[cols];
    bspn_model *model;
    bspn_evaluator *evaluator;
    check(bspn_infer_variables(&data, variables, cols));
    check(bspn_model_new(variables, cols, &data, NULL, &model));
    check(bspn_evaluator_new(model, NULL, &evaluator));
    check(bspn_model_save(model, "model.bspn"));
    // DeeProb-kit has no histograms.
    const bspn_variable exportable[cols] = {{BSPN_CATEGORICAL, 2}, {BSPN_GAUSSIAN, 0}, {BSPN_GAUSSIAN, 0}};
    bspn_model *gaussians;
    check(bspn_model_new(exportable, cols, &data, NULL, &gaussians));
    check(bspn_model_export_deeprob(gaussians, "model.json"));
#include "fragments"
    return EXIT_SUCCESS;
}
