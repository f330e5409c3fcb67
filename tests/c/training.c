// bspn_fit and the trainer. With independent columns, EM's result is known in closed form.
#include "check.h"

static const uint8_t ROWS[4][2] = {{0, 0}, {0, 1}, {1, 2}, {2, 2}};
static const double WEIGHTS[4] = {1, 2, 3, 4};
static const double WEIGHTED_FREQUENCIES[6] = {0.3, 0.3, 0.4, 0.1, 0.2, 0.7};

typedef struct {
    size_t calls, cancel_at;
    bspn_progress first, last;
} watcher;

static int watch(const bspn_progress *progress, void *user) {
    watcher *seen = user;
    CHECK(seen->last.state == BSPN_RUNNING && progress->seconds >= seen->last.seconds);
    if (seen->calls++ == 0) seen->first = *progress;
    if (progress->state == BSPN_RUNNING) CHECK(progress->iteration == seen->calls);
    seen->last = *progress;
    return progress->iteration == seen->cancel_at;
}

static bspn_fit_options watched_by(watcher *seen) {
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.progress = watch;
    options.user = seen;
    return options;
}

static void check_leaves(const bspn_model *model, const double *expected) {
    double leaves[6];
    OK(bspn_model_parameters(model, PAIR_LEAVES, leaves, 6, NULL));
    for (int i = 0; i < 6; i++) NEAR(leaves[i], expected[i], 1e-5);
}

static void a_full_batch_gives_the_weighted_frequencies(void) {
    bspn_model *model = pair_model(), *trained;
    bspn_matrix data = bspn_row_major(ROWS, BSPN_U8, 4, 2);
    watcher seen = {0};
    bspn_fit_options options = watched_by(&seen);
    options.num_iter = 3;
    options.batch_fraction = options.step_size = 1;
    options.pseudocount = 0;
    options.row_weights = WEIGHTS;
    OK(bspn_fit(model, &data, &options, &device, &trained));
    check_leaves(trained, WEIGHTED_FREQUENCIES);
    check_leaves(model, (const double *)PAIR_PROBABILITIES);

    double mean = 0;
    for (int row = 0; row < 4; row++)
        mean += WEIGHTS[row] / 10 * pair_log_probability(ROWS[row][0], ROWS[row][1]);
    EXACT(seen.first.batch_log_likelihood, mean);
    CHECK(seen.calls == 4 && seen.last.state == BSPN_STOPPED_ITERATIONS);
    CHECK(seen.last.iteration == 3 && seen.last.num_iter == 3 && seen.last.best_iteration == 3);
    CHECK(isnan(seen.last.validation_log_likelihood));
    bspn_model_free(trained);
    bspn_model_free(model);
}

static void cancelling_keeps_the_latest_model(void) {
    bspn_model *model = pair_model(), *trained;
    bspn_matrix data = bspn_row_major(ROWS, BSPN_U8, 4, 2);
    watcher seen = {.cancel_at = 2};
    bspn_fit_options options = watched_by(&seen);
    options.method = BSPN_METHOD_EM_BLEND;
    options.num_iter = 100;
    options.batch_size = 4;
    options.step_size = 0.5;
    options.pseudocount = 0;
    options.row_weights = WEIGHTS;
    OK(bspn_fit(model, &data, &options, &device, &trained));
    CHECK(seen.calls == 3 && seen.last.iteration == 2 && seen.last.state == BSPN_STOPPED_CANCELLED);

    double two_half_steps[6];
    for (int i = 0; i < 6; i++)
        two_half_steps[i] = 0.25 * PAIR_PROBABILITIES[i / 3][i % 3] + 0.75 * WEIGHTED_FREQUENCIES[i];
    check_leaves(trained, two_half_steps);
    bspn_model_free(trained);
    bspn_model_free(model);
}

static void the_time_limit_stops_training(void) {
    bspn_model *model = pair_model(), *trained;
    bspn_matrix data = bspn_row_major(ROWS, BSPN_U8, 4, 2);
    watcher seen = {0};
    bspn_fit_options options = watched_by(&seen);
    options.num_iter = SIZE_MAX;
    options.max_seconds = 0.01;
    OK(bspn_fit(model, &data, &options, &device, &trained));
    CHECK(seen.last.state == BSPN_STOPPED_TIME && seen.last.seconds >= 0.01);
    bspn_model_free(trained);
    bspn_model_free(model);
}

// Two columns that always agree have the entropy of one.
static void the_defaults_learn_a_dependence(void) {
    int32_t values[300];
    for (size_t i = 0; i < LEN(values); i++) values[i] = (int32_t)(i % 3);
    bspn_matrix data = {values, BSPN_I32, 0, LEN(values), 2, 1, 0}, validation = data;
    validation.rows = 3;
    bspn_model *model, *trained;
    OK(bspn_model_new(PAIR_VARIABLES, 2, &data, NULL, &model));
    watcher seen = {0};
    bspn_fit_options options = watched_by(&seen);
    options.validation = &validation;
    OK(bspn_fit(model, &data, &options, &device, &trained));
    CHECK(seen.last.state == BSPN_STOPPED_CONVERGED && seen.last.num_iter == 0);

    double mean = 0;
    for (int value = 0; value < 3; value++) mean += score_row(trained, (double[]){value, value}) / 3;
    NEAR(mean, -log(3), 0.1);
    EXACT(seen.last.validation_log_likelihood, mean);
    bspn_model_free(trained);
    bspn_model_free(model);
}

static void a_trainer_adds_up_its_batches(void) {
    bspn_model *model = pair_model(), *before, *after;
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.pseudocount = 0;
    // A trainer uses none of the loop's options, so it does not check them.
    options.step_size = 7;
    bspn_trainer *trainer;
    OK(bspn_trainer_new(model, NULL, &options, &device, &trainer));
    bspn_model_free(model);

    bspn_matrix first = bspn_row_major(ROWS, BSPN_U8, 1, 2), rest = bspn_row_major(ROWS + 1, BSPN_U8, 3, 2);
    bspn_matrix bad = bspn_row_major((uint8_t[]){1, 1, 3, 0}, BSPN_U8, 2, 2);
    double mean;
    OK(bspn_trainer_accumulate(trainer, &first, NULL, &mean));
    EXACT(mean, pair_log_probability(0, 0));
    REFUSED_AT(bspn_trainer_accumulate(trainer, &bad, NULL, NULL), DATA, "row 1, column 0", 1, 0);
    OK(bspn_trainer_accumulate(trainer, &rest, WEIGHTS + 1, NULL));
    OK(bspn_trainer_model(trainer, &before));
    REFUSED(bspn_trainer_update(trainer, 0), ARGUMENT, "step_size");
    OK(bspn_trainer_update(trainer, 1));
    OK(bspn_trainer_model(trainer, &after));
    bspn_trainer_free(trainer);

    check_leaves(before, (const double *)PAIR_PROBABILITIES);
    check_leaves(after, WEIGHTED_FREQUENCIES);
    bspn_model_free(before);
    bspn_model_free(after);
}

void test_training(void) {
    RUN(a_full_batch_gives_the_weighted_frequencies);
    RUN(cancelling_keeps_the_latest_model);
    RUN(the_time_limit_stops_training);
    RUN(the_defaults_learn_a_dependence);
    RUN(a_trainer_adds_up_its_batches);
}
