// Sharing models between threads, and what the library's own threads leave to the host.
#include "fixture.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { READERS = 8, GENERATIONS = 12, ROWS = 300 };

static bspn_matrix data;
static double serial[GENERATIONS][ROWS];

typedef struct {
    pthread_t thread;
    bspn_evaluator *evaluator;
    bspn_model *_Atomic inbox;
    sem_t has_scored;
} Reader;

static bspn_model *successor(const bspn_model *model) {
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.num_iter = 1;
    bspn_model *next;
    OK(bspn_fit(model, &data, &options, &device, &next));
    return next;
}

static void *read_on(void *user) {
    Reader *reader = user;
    for (int generation = 0, checked = -1; checked < GENERATIONS - 1;) {
        bspn_model *next = atomic_exchange(&reader->inbox, NULL);
        if (next) {
            OK(bspn_evaluator_set_model(reader->evaluator, next));
            bspn_model_free(next);
            generation++;
        }
        double scores[ROWS];
        OK(bspn_log_likelihood(reader->evaluator, &data, scores, ROWS));
        CHECK(memcmp(scores, serial[generation], sizeof scores) == 0);
        if (checked < generation) sem_post(&reader->has_scored);
        checked = generation;
    }
    bspn_evaluator_free(reader->evaluator);
    return NULL;
}

void eight_readers_follow_a_trainer(void) {
    Fixture fixture = fixture_of(USUAL);
    data = fixture.data;
    data.rows = ROWS;
    bspn_model *model;
    OK(bspn_model_clone(fixture.model, &model));
    for (int generation = 0; generation < GENERATIONS; generation++) {
        OK(bspn_evaluator_set_model(fixture.evaluator, model));
        OK(bspn_log_likelihood(fixture.evaluator, &data, serial[generation], ROWS));
        CHECK(generation == 0 || serial[generation][0] != serial[generation - 1][0]);
        bspn_model *old = model;
        model = successor(old);
        bspn_model_free(old);
    }
    bspn_model_free(model);

    OK(bspn_model_clone(fixture.model, &model));
    static Reader readers[READERS];
    for (Reader *reader = readers; reader < readers + READERS; reader++) {
        reader->evaluator = evaluator_of(model);
        sem_init(&reader->has_scored, 0, 0);
        CHECK(pthread_create(&reader->thread, NULL, read_on, reader) == 0);
    }
    for (int generation = 1; generation < GENERATIONS; generation++) {
        bspn_model *old = model;
        model = successor(old);
        bspn_model_free(old);
        for (Reader *reader = readers; reader < readers + READERS; reader++) {
            bspn_model *gift;
            OK(bspn_model_clone(model, &gift));
            sem_wait(&reader->has_scored);
            reader->inbox = gift;
        }
    }
    bspn_model_free(model);
    for (int i = 0; i < READERS; i++) pthread_join(readers[i].thread, NULL);
    fixture_free(&fixture);
}

// A server that blocks a signal and waits for it would be killed if another thread took it.
void signals_are_left_to_the_hosts_threads(void) {
    Fixture fixture = fixture_of(USUAL);
    run_tasks(&fixture, QUERIES);
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    kill(getpid(), SIGTERM);
    run_tasks(&fixture, QUERIES);
    CHECK(sigwaitinfo(&awaited, NULL) == SIGTERM);
    pthread_sigmask(SIG_UNBLOCK, &awaited, NULL);
    fixture_free(&fixture);
}
