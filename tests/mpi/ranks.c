// Training on every rank that mpirun starts. A failed check ends them all; tests/mpi/run catches a hang.
#include "../../examples/mpi/team.h"
#include "../c/check.h"

#include <mpi.h>

#undef RUN
#define RUN(test) (rank == 0 ? printf("%s\n", #test), fflush(stdout) : 0, test())

enum { ROWS = 600, COLUMNS = 5, WIDTH = 4, REPETITIONS = 2, PARAMETRIC_COLUMNS = 3 };
static const bspn_variable VARIABLES[COLUMNS] = {
    {BSPN_CATEGORICAL, 3}, {BSPN_GAUSSIAN, 0}, {BSPN_POISSON, 0}, {BSPN_BINOMIAL, 5}, {BSPN_INDICATOR, 2}};
// Where each rank's rows begin: with 2 ranks and with 3, in two ways each.
static const size_t CUTS[2][2][4] = {{{0, 0, ROWS}, {0, 170, ROWS}},
                                     {{0, 0, 410, ROWS}, {0, 170, 170, ROWS}}};

bspn_device_options device;
static uint32_t rank, size;
static double cells[ROWS][COLUMNS];
static bspn_matrix all_rows, own_rows;
static bspn_model *untrained;
static bspn_progress last_report;

// Three groups of rows in sequence, so that no shard is typical.
static void generate_rows(void) {
    for (int row = 0; row < ROWS; row++) {
        int group = 3 * row / ROWS, noise = row * row % 101;
        double values[COLUMNS] = {noise < 80 ? group : noise % 3, 5 * group + sin(row), 3 * group + noise % 4,
                                  group + noise % 3, noise < 30 + 20 * group};
        if (row % 7 == 0) values[row % COLUMNS] = NAN;
        memcpy(cells[row], values, sizeof values);
    }
    all_rows = bspn_row_major(cells, BSPN_F64, ROWS, COLUMNS);
}

static void take_shard(const size_t *cuts) {
    size_t rows = cuts[rank + 1] - cuts[rank];
    own_rows = bspn_row_major(rows ? cells[cuts[rank]] : NULL, BSPN_F64, rows, COLUMNS);
}

static bspn_model *random_trees(uint64_t seed) {
    bspn_structure_options options;
    bspn_structure_options_init(&options, sizeof options);
    options.structure = BSPN_STRUCTURE_RANDOM_TREES;
    options.seed = seed;
    options.width = WIDTH;
    options.repetitions = REPETITIONS;
    bspn_model *model;
    OK(bspn_model_new(VARIABLES, COLUMNS, NULL, &options, &model));
    return model;
}

// `user` is NULL, or points to the update after which to cancel.
static int keep_report(const bspn_progress *progress, void *user) {
    last_report = *progress;
    return user && progress->iteration == *(const size_t *)user;
}

static bspn_fit_options updates(size_t count) {
    bspn_fit_options options = team_fit_options();
    options.num_iter = count;
    options.progress = keep_report;
    return options;
}

static bspn_fit_options alone(bspn_fit_options options) {
    options.allreduce = NULL;
    options.rank = 0;
    options.num_workers = 1;
    return options;
}

static bspn_model *fitted(const bspn_matrix *rows, bspn_fit_options options) {
    bspn_model *model;
    OK(bspn_fit(untrained, rows, &options, &device, &model));
    return model;
}

static void check_near_parameters(const bspn_model *found, const bspn_model *expected, double tolerance) {
    for (bspn_layer layer = 0; layer < bspn_model_num_layers(expected); layer++) {
        double own[1024], other[LEN(own)];
        size_t len;
        OK(bspn_model_parameters(found, layer, own, LEN(own), &len));
        OK(bspn_model_parameters(expected, layer, other, len, NULL));
        for (size_t i = 0; i < len; i++) NEAR(own[i], other[i], tolerance);
    }
}

// Frees the model, once it proves identical to rank 0's.
static void check_same_everywhere(bspn_model *model) {
    static uint8_t own[1 << 16], first[LEN(own)];
    size_t len;
    OK(bspn_model_to_bytes(model, own, sizeof own, &len));
    memcpy(first, own, sizeof own);
    MPI_Bcast(first, sizeof first, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(memcmp(own, first, len) == 0);
    bspn_model_free(model);
}

static void check_equals_one_process(bspn_fit_options options, double tolerance) {
    bspn_model *expected = fitted(&all_rows, alone(options));
    bspn_progress expected_report = last_report;
    bspn_model *found = fitted(&own_rows, options);
    check_near_parameters(found, expected, tolerance);
    CHECK(last_report.iteration == expected_report.iteration && last_report.state == expected_report.state);
    NEAR(last_report.batch_log_likelihood, expected_report.batch_log_likelihood, tolerance);
    check_same_everywhere(found);
    bspn_model_free(expected);
}

static void full_batches_equal_one_process(void) {
    bspn_fit_options options = updates(10);
    options.batch_fraction = 1;
    for (options.method = BSPN_METHOD_EM; options.method <= BSPN_METHOD_HARD_EM; options.method++)
        check_equals_one_process(options, 1e-5);
}

static void mini_batches_from_a_random_start_equal_one_process(void) {
    bspn_fit_options options = updates(20);
    options.batch_size = 50;
    options.init = BSPN_INIT_RANDOM;
    options.seed = 5;
    check_equals_one_process(options, 1e-4);
}

static void ranks_stop_early_together(void) {
    check_equals_one_process(updates(0), 1e-3);
    CHECK(last_report.state == BSPN_STOPPED_CONVERGED);
}

static bspn_model *streamed(const bspn_matrix *rows, bspn_fit_options options) {
    bspn_trainer *trainer;
    bspn_model *model;
    OK(bspn_trainer_new(untrained, rows, &options, &device, &trainer));
    for (int step = 0; step < 3; step++) {
        OK(bspn_trainer_accumulate(trainer, rows, NULL, NULL));
        OK(bspn_trainer_update(trainer, 0.5));
    }
    OK(bspn_trainer_model(trainer, &model));
    bspn_trainer_free(trainer);
    return model;
}

static void trainers_equal_one_process(void) {
    bspn_model *expected = streamed(&all_rows, alone(updates(0))), *found = streamed(&own_rows, updates(0));
    check_near_parameters(found, expected, 1e-5);
    check_same_everywhere(found);
    bspn_model_free(expected);
}

static void bad_data_on_one_rank_fails_all(void) {
    bspn_fit_options options = updates(5);
    bspn_model *out;
    const double bad_row[COLUMNS] = {0, 0, 0, 9, 0};
    bspn_matrix bad = bspn_row_major(bad_row, BSPN_F64, 1, COLUMNS);
    bspn_error *error = bspn_fit(untrained, rank == 1 ? &bad : &own_rows, &options, &device, &out);
    if (rank == 1) {
        REFUSED_AT(error, DATA, "row 0, column 3", 0, 3);
    } else {
        REFUSED(error, DATA, "worker 1: row 0, column 3");
    }
    REFUSED(bspn_fit(untrained, rank == 0 ? NULL : &own_rows, &options, &device, &out), ARGUMENT, "data");
}

static void another_model_or_option_on_one_rank_fails_all(void) {
    bspn_fit_options options = updates(5);
    bspn_model *own = random_trees(rank == 1), *out;
    REFUSED(bspn_fit(own, &own_rows, &options, &device, &out), ARGUMENT, "0 and 1 differ in their model");
    bspn_model_free(own);
    options.num_iter += rank == 1;
    REFUSED(bspn_fit(untrained, &own_rows, &options, &device, &out), ARGUMENT, "differ in their options");
}

static void a_time_limit_on_one_rank_stops_all(void) {
    bspn_fit_options options = updates(1000000000);
    options.max_seconds = rank == size - 1 ? 0.05 : 0;
    check_same_everywhere(fitted(&own_rows, options));
    CHECK(last_report.state == BSPN_STOPPED_TIME);
}

static void a_cancellation_on_one_rank_stops_all(void) {
    size_t when = 3;
    bspn_fit_options options = updates(1000000000);
    options.user = rank == 1 ? &when : NULL;
    check_same_everywhere(fitted(&own_rows, options));
    CHECK(last_report.state == BSPN_STOPPED_CANCELLED && last_report.iteration == when);
}

typedef struct {
    size_t calls, bytes;
} traffic;

static int count_and_sum(double *values, size_t len, void *user) {
    traffic *sent = user;
    sent->calls++;
    sent->bytes += len * sizeof *values;
    return team_fit_options().allreduce(values, len, NULL);
}

static traffic traffic_of(size_t num_iter) {
    traffic sent = {0, 0};
    bspn_fit_options options = team_fit_options();
    options.num_iter = num_iter;
    options.allreduce = count_and_sum;
    options.user = &sent;
    bspn_model_free(fitted(&own_rows, options));
    return sent;
}

static void an_update_sends_what_the_docs_say(void) {
    const size_t leaves_per_column = WIDTH * REPETITIONS, leaves = PARAMETRIC_COLUMNS * leaves_per_column;
    // A Gaussian has two parameters.
    const size_t weights = bspn_model_num_parameters(untrained) - leaves - leaves_per_column;
    traffic one = traffic_of(1), two = traffic_of(2);
    if (rank == 0) {
        printf("  %zu weights and %zu parametric leaves: %zu bytes in %zu calls\n", weights, leaves,
               two.bytes - one.bytes, two.calls - one.calls);
    }
    CHECK(two.bytes - one.bytes == 8 * weights + 24 * leaves + 88 && two.calls - one.calls == 8);
}

int main(int argc, char **argv) {
    int thread_support;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_support);
    rank = team_fit_options().rank;
    size = team_fit_options().num_workers;
    CHECK(size == 2 || size == 3);
    device = team_device_options();
    CHECK(device.cuda_index == rank);
    // Ranks need not be alike.
    device.threads = rank + 1;
    generate_rows();
    if (rank == 0) untrained = random_trees(0);
    team_broadcast(&untrained);

    for (int way = 0; way < 2; way++) {
        take_shard(CUTS[size - 2][way]);
        RUN(full_batches_equal_one_process);
        RUN(mini_batches_from_a_random_start_equal_one_process);
        RUN(ranks_stop_early_together);
        RUN(trainers_equal_one_process);
    }
    RUN(bad_data_on_one_rank_fails_all);
    RUN(another_model_or_option_on_one_rank_fails_all);
    RUN(a_time_limit_on_one_rank_stops_all);
    RUN(a_cancellation_on_one_rank_stops_all);
    RUN(an_update_sends_what_the_docs_say);
    bspn_model_free(untrained);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
