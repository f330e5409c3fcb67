// Learns that two coins always agree, and prints the library's version and P(both heads).
#include <blockspn.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOSSES = 1000 };

static void check(bspn_error *error) {
    if (!error) return;
    fprintf(stderr, "%s\n", bspn_error_message(error));
    exit(EXIT_FAILURE);
}

int main(void) {
    const bspn_variable coins[] = {{BSPN_CATEGORICAL, 2}, {BSPN_CATEGORICAL, 2}};
    uint8_t tosses[TOSSES][2];
    for (int i = 0; i < TOSSES; i++) tosses[i][0] = tosses[i][1] = i % 2;
    bspn_matrix data = bspn_row_major(tosses, BSPN_U8, TOSSES, 2);
    bspn_matrix both_heads = bspn_row_major(tosses[1], BSPN_U8, 1, 2);

    bspn_model *untrained, *model;
    bspn_evaluator *evaluator;
    double score;
    check(bspn_model_new(coins, 2, NULL, NULL, &untrained));
    check(bspn_fit(untrained, &data, NULL, NULL, &model));
    check(bspn_evaluator_new(model, NULL, &evaluator));
    check(bspn_log_likelihood(evaluator, &both_heads, &score, 1));
    printf("%s %.1f\n", bspn_version(), exp(score));

    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
    bspn_model_free(untrained);
    return 0;
}
