// A worker whose own arguments are unusable must not leave the others waiting.
#include "check.h"

#include <pthread.h>

typedef enum { NULL_OUT, UNKNOWN_FIELD, NULL_MODEL, FAULTS } Fault;
static const char *const WORDS[FAULTS] = {"out is NULL", "does not know", "model is NULL"};

typedef struct {
    uint32_t rank;
    Fault fault;
    bool is_trainer;
} Worker;

static pthread_barrier_t both;

static int sum_over_both(double *values, size_t len, void *user) {
    static double *arrays[2];
    uint32_t rank = ((Worker *)user)->rank;
    arrays[rank] = values;
    pthread_barrier_wait(&both);
    for (size_t i = 0; rank == 0 && i < len; i++) arrays[0][i] = arrays[1][i] += arrays[0][i];
    pthread_barrier_wait(&both);
    return 0;
}

static void *work(void *user) {
    const Worker *worker = user;
    Fault fault = worker->rank == 1 ? worker->fault : FAULTS;
    struct {
        bspn_fit_options known;
        uint64_t added[16];
    } options;
    bspn_fit_options_init((bspn_fit_options *)&options, sizeof options);
    options.known.allreduce = sum_over_both;
    options.known.rank = worker->rank;
    options.known.num_workers = 2;
    options.known.user = user;
    options.added[15] = fault == UNKNOWN_FIELD;

    bspn_matrix data = bspn_row_major((uint8_t[]){0, 1}, BSPN_U8, 1, 2);
    bspn_model *model = fault == NULL_MODEL ? NULL : pair_model(), *fitted;
    bspn_trainer *trainer;
    bool has_out = fault != NULL_OUT;
    REFUSED(worker->is_trainer
                ? bspn_trainer_new(model, NULL, &options.known, &device, has_out ? &trainer : NULL)
                : bspn_fit(model, &data, &options.known, &device, has_out ? &fitted : NULL),
            ARGUMENT, WORDS[worker->fault]);
    bspn_model_free(model);
    return NULL;
}

void a_workers_bad_argument_reaches_the_others(void) {
    pthread_barrier_init(&both, NULL, 2);
    for (int i = 0; i < 2 * FAULTS; i++) {
        Worker first = {0, i / 2, i % 2}, second = {1, i / 2, i % 2};
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, work, &second) == 0);
        work(&first);
        pthread_join(thread, NULL);
    }
}
