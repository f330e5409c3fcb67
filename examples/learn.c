#include "learn.h"
#include "progress.h"
#include "support.h"

#include <stdio.h>

bspn_model *learn_with_progress(const bspn_table *table) {
    bspn_model *model;
    bspn_progress shown = {0};
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.progress = show_progress;
    options.user = &shown;
    check(bspn_learn_table(table, NULL, &options, NULL, &model));
    printf("trained %zu parameters in %.2f seconds\n", bspn_model_num_parameters(model), shown.seconds);
    return model;
}
