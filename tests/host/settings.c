// The host's locale, floating-point mode and stack change no bit of any result, and the library changes none
// of them.
#include "fixture.h"
#include "process.h"

#include <fenv.h>
#include <locale.h>
#include <pthread.h>

static const Shape SMALL = {6, 100, BSPN_STRUCTURE_HIDDEN_CHOW_LIU, BSPN_PRODUCT_AUTO, 4, 1};
static const Shape DEEP = {3000, 2, BSPN_STRUCTURE_CHAIN, BSPN_PRODUCT_AUTO, 2, 1};

typedef struct {
    Fixture usual, small, deep;
    double subnormal_log;
    uint64_t digest;
} Workload;

static void query_subnormals(Workload *workload) {
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    bspn_matrix open = bspn_row_major((double[]){NAN, NAN}, BSPN_F64, 1, 2);
    bspn_matrix weights = bspn_row_major((double[]){0, 0, 1e-310, 1, 1, 1}, BSPN_F64, 1, 6);
    OK(bspn_log_interval(evaluator, &open, &open, &weights, &workload->subnormal_log, 1));
    bspn_matrix out_of_domain = bspn_row_major((float[]){1e-40f, 0}, BSPN_F32, 1, 2);
    REFUSED_AT(bspn_log_likelihood(evaluator, &out_of_domain, (double[1]){0}, 1), DATA, "9.99994610", 0, 0);
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void import_endless_brackets(void) {
    FILE *file = fopen("brackets.json", "w");
    CHECK(file);
    fputs("{\"nodes\": [{\"id\": 0, \"class\": \"Sum\", \"scope\": [0], \"weights\": ", file);
    for (int i = 0; i < 2 * 20000; i++) fputc(i < 20000 ? '[' : ']', file);
    fputs("}], \"edges\": []}", file);
    fclose(file);
    bspn_model *model;
    REFUSED(bspn_model_import_deeprob("brackets.json", &model), FORMAT, "brackets.json");
}

static void *run_workload(void *user) {
    Workload *workload = user;
    Settings before = settings();
    uint64_t digests[3] = {run_tasks(&workload->usual, QUERIES | TRAINING)};
    digests[1] = run_tasks(&workload->small, EVERYTHING);
    digests[2] = workload->deep.model ? run_tasks(&workload->deep, MAKING | FILES | QUERIES | TRAINING) : 0;
    workload->digest = digest_of(0, digests, sizeof digests);
    query_subnormals(workload);
    import_endless_brackets();
    // Freeing a deep model must not recurse either.
    fixture_free(&workload->usual), fixture_free(&workload->small), fixture_free(&workload->deep);
    require_settings(&before);
    return NULL;
}

static uint64_t digest_in(void (*host)(Workload *workload), bool is_deep) {
    Workload workload = {.usual = fixture_of(USUAL), .small = fixture_of(SMALL)};
    fixture_add_table(&workload.small);
    if (is_deep) workload.deep = fixture_of(DEEP);
    host(&workload);
    fesetenv(FE_DFL_ENV);
    EXACT(workload.subnormal_log, log(1e-310 * PAIR_PROBABILITIES[0][2]));
    return workload.digest;
}

static void default_host(Workload *workload) {
    run_workload(workload);
}

static void host_with_commas(Workload *workload) {
    char half[8];
    CHECK(setlocale(LC_NUMERIC, "comma") && snprintf(half, sizeof half, "%.1f", 0.5) &&
          strcmp(half, "0,5") == 0);
    run_workload(workload);
    setlocale(LC_NUMERIC, "C");
}

static void host_that_flushes(Workload *workload) {
    flush_subnormals();
    volatile double tiny = 1e-310;
    CHECK(tiny * 2 == 0);
    run_workload(workload);
}

static void host_that_rounds_up_and_traps(Workload *workload) {
    CHECK(fesetround(FE_UPWARD) == 0);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    run_workload(workload);
}

static void host_with_a_small_stack(Workload *workload) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, 256000) == 0);
    CHECK(pthread_create(&thread, &attributes, run_workload, workload) == 0);
    pthread_join(thread, NULL);
}

void locale_and_float_mode_change_nothing(void) {
    uint64_t expected = digest_in(default_host, false);
    CHECK(digest_in(host_with_commas, false) == expected);
    CHECK(digest_in(host_that_flushes, false) == expected);
    CHECK(digest_in(host_that_rounds_up_and_traps, false) == expected);
}

void a_stack_of_256_kB_is_enough(void) {
    // Then no work escapes to another thread's stack.
    device.threads = 1;
    CHECK(digest_in(host_with_a_small_stack, true) == digest_in(default_host, true));
}

// The driver here has no functions at all, which no check foresees.
void a_panic_is_an_error_and_prints_nothing(void) {
    bspn_model *model = pair_model();
    bspn_device_options cuda = device;
    cuda.device = BSPN_DEVICE_CUDA;
    bspn_evaluator *evaluator;
    REFUSED(bspn_evaluator_new(model, &cuda, &evaluator), INTERNAL, "cuDriverGetVersion");
    EXACT(score_row(model, (double[]){1, 2}), pair_log_probability(1, 2));
    bspn_model_free(model);
}
