// A forked child carries on with its parent's handles.
#include "fixture.h"
#include "process.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

// What a child makes of a fixture, which it then frees.
static uint64_t in_a_child(uint64_t (*work)(Fixture *fixture), Fixture *fixture) {
    int ends[2], status;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    uint64_t digest = 0;
    if (child == 0) {
        digest = work(fixture);
        fixture_free(fixture);
        await_threads(1);
        _exit(write(ends[1], &digest, sizeof digest) != sizeof digest);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    CHECK(read(ends[0], &digest, sizeof digest) == sizeof digest);
    close(ends[0]), close(ends[1]);
    return digest;
}

static uint64_t do_nothing(Fixture *fixture) {
    (void)fixture;
    return 0;
}

static uint64_t score_and_train(Fixture *fixture) {
    uint64_t digest = run_tasks(fixture, QUERIES | TRAINING);
    CHECK(status_of("Threads:") > 1);
    return digest;
}

static uint64_t work_and_fork_again(Fixture *fixture) {
    score_and_train(fixture);
    return in_a_child(score_and_train, fixture);
}

static _Atomic bool is_over;

static void *keep_busy(void *fixture) {
    while (!is_over) run_tasks(fixture, QUERIES);
    return NULL;
}

void a_child_works_with_its_parents_handles(void) {
    Shape large = USUAL;
    large.rows = 2000;
    Fixture fixture = fixture_of(large), other = fixture_of(USUAL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_busy, &other) == 0);

    // The threads are still looking out for more, and the trainer holds statistics.
    OK(bspn_log_likelihood(fixture.evaluator, &fixture.data, fixture.out, fixture.room));
    OK(bspn_trainer_accumulate(fixture.trainer, &fixture.data, NULL, NULL));
    CHECK(status_of("Threads:") >= 2 + 2 * (device.threads - 1));
    uint64_t childs = in_a_child(score_and_train, &fixture);
    in_a_child(do_nothing, &fixture);
    is_over = true;
    pthread_join(thread, NULL);

    uint64_t grandchilds = in_a_child(work_and_fork_again, &fixture);
    CHECK(score_and_train(&fixture) == childs);
    CHECK(score_and_train(&fixture) == grandchilds);
    fixture_free(&fixture), fixture_free(&other);
}

static uint64_t find_cuda_refused(Fixture *fixture) {
    for (const Task *task = TASKS; task->name; task++) {
        if (!(task->kind & (QUERIES | TRAINING))) continue;
        fixture->written = 0;
        check_refused(task->run(fixture), BSPN_ERROR_DEVICE, "fork", -1, -1, task->name, 0);
    }
    device.device = BSPN_DEVICE_AUTO;
    bspn_evaluator *evaluator = evaluator_of(fixture->model);
    CHECK(strncmp(bspn_evaluator_device(evaluator), "cpu", 3) == 0);
    bspn_evaluator_free(evaluator);
    return (uint64_t)(-1000 * score_row(fixture->model, fixture->data.data));
}

void cuda_is_an_error_in_a_child(void) {
    device.device = BSPN_DEVICE_CUDA;
    Fixture fixture = fixture_of((Shape){4, 8, BSPN_STRUCTURE_RANDOM_TREES, BSPN_PRODUCT_PERMUTE, 2, 1});
    OK(bspn_log_likelihood(fixture.evaluator, &fixture.data, fixture.out, fixture.room));
    OK(bspn_trainer_accumulate(fixture.trainer, &fixture.data, NULL, NULL));
    NEAR((double)in_a_child(find_cuda_refused, &fixture), -1000 * fixture.out[0], 2);
    run_tasks(&fixture, QUERIES | TRAINING);
    fixture_free(&fixture);
}
