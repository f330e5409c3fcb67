// Too little memory is an error that the handles survive, and too few threads are no error at all.
#include "fixture.h"
#include "heap.h"
#include "process.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

// What docs/embedding.md says must be left when a call begins.
enum { LEAST_ROOM = 512000 };

static const char *running = "";

static void name_the_task(int signal) {
    (void)signal;
    _exit(write(STDERR_FILENO, running, strlen(running)) < 0 ? 2 : 1);
}

// Runs a task with so many bytes free. After a refusal, says how many to try next.
typedef bspn_error *Attempt(const Task *task, Fixture *fixture, size_t *room);

// Each cap is just enough for the request that the last one refused, and so leaves nothing for the next.
static bspn_error *under_a_heap_cap(const Task *task, Fixture *fixture, size_t *room) {
    size_t before = heap.live;
    heap.least_wanted = SIZE_MAX;
    heap.cap = before + *room;
    bspn_error *error = task->run(fixture);
    heap.cap = SIZE_MAX;
    CHECK(!error || heap.least_wanted < SIZE_MAX);
    *room = heap.least_wanted - before;
    return error;
}

static bspn_error *under_an_address_space_cap(const Task *task, Fixture *fixture, size_t *room) {
    struct rlimit usual;
    getrlimit(RLIMIT_AS, &usual);
    malloc_trim(0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){1024 * status_of("VmSize:") + *room, usual.rlim_max}) == 0);
    bspn_error *error = task->run(fixture);
    setrlimit(RLIMIT_AS, &usual);
    *room += *room / 2;
    return error;
}

// Repeats each task with more and more room. The handles that met the refusals must then give the usual
// results.
static void run_with_rising_cap(Attempt *attempt, Shape shape, unsigned kinds) {
    struct sigaction usual;
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = name_the_task}, &usual);
    Fixture uncapped = fixture_of(shape), fixture = fixture_of(shape);
    if (kinds & TABLES) fixture_add_table(&uncapped), fixture_add_table(&fixture);
    size_t refusals = 0;
    for (const Task *task = TASKS; task->name; task++) {
        if (!(task->kind & kinds)) continue;
        running = task->name;
        check_ok(task->run(&uncapped), running, 0);
        uint64_t expected = take_result(&uncapped);
        size_t room = LEAST_ROOM;
        for (bspn_error *error; (error = attempt(task, &fixture, &room)); refusals++) {
            // A table's reader tells how far it got.
            bool is_table = task->kind & (TABLES | TABLE_LEARNING);
            check_refused(error, BSPN_ERROR_MEMORY, "", is_table ? bspn_error_row(error) : -1,
                          is_table ? bspn_error_column(error) : -1, running, 0);
            CHECK(fixture.made == NULL && fixture.made_table == NULL);
            fixture.written = 0;
        }
        check_true(take_result(&fixture) == expected, "the result differs after a refusal", running, 0);
    }
    CHECK(refusals > 0);
    sigaction(SIGABRT, &usual, NULL);
    fixture_free(&uncapped), fixture_free(&fixture);
}

#define TREES(columns, rows, product, width, repetitions)                                                    \
    (Shape) {                                                                                                \
        columns, rows, BSPN_STRUCTURE_RANDOM_TREES, BSPN_PRODUCT_##product, width, repetitions               \
    }

void many_weights_under_a_cap(void) {
    run_with_rising_cap(under_a_heap_cap, TREES(4, 20, PERMUTE, 64, 1), MAKING | FILES | QUERIES | TRAINING);
}

void wide_blocks_under_a_cap(void) {
    run_with_rising_cap(under_a_heap_cap, TREES(2, 2, REDUCE, 140000, 1), MAKING | FILES);
    run_with_rising_cap(under_a_heap_cap, TREES(2, 2, REDUCE, 48000, 1), QUERIES | TRAINING);
}

void many_blocks_under_a_cap(void) {
    run_with_rising_cap(under_a_heap_cap, TREES(2000, 2, REDUCE, 2, 4), MAKING | FILES | QUERIES | TRAINING);
}

void many_rows_under_a_cap(void) {
    run_with_rising_cap(under_a_heap_cap, TREES(4, 70000, REDUCE, 2, 1), QUERIES | TRAINING | LEARNING);
}

void a_long_table_under_a_cap(void) {
    run_with_rising_cap(under_a_heap_cap, TREES(6, 12000, REDUCE, 2, 1), TABLES | TABLE_LEARNING);
}

void a_wide_table_under_a_cap(void) {
    run_with_rising_cap(under_a_heap_cap, TREES(1500, 8, REDUCE, 2, 1), TABLES);
}

void json_under_a_cap(void) {
    run_with_rising_cap(under_a_heap_cap, TREES(16, 2, PERMUTE, 8, 2), EXCHANGE);
}

void the_systems_own_cap(void) {
    // Otherwise glibc serves requests from address space that it holds in reserve.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 64 << 10);
    run_with_rising_cap(under_an_address_space_cap, TREES(4, 100, PERMUTE, 64, 1),
                        MAKING | FILES | QUERIES | TRAINING);
}

void memory_limit_is_kept(void) {
    // What docs/limits.md puts on top of the limit: a small model's own buffers, and the sample that starts
    // training.
    enum { ON_TOP = 200 << 10, SAMPLE = 4000 * 12 * sizeof(double) };
    for (device.memory_limit = 1 << 20; device.memory_limit <= 4 << 20; device.memory_limit *= 4) {
        Fixture fixture = fixture_of(TREES(16, 4000, REDUCE, 8, 4));
        OK(bspn_evaluator_set_out_of_domain(fixture.evaluator, BSPN_OUT_OF_DOMAIN_MISSING));
        size_t before = heap.live;
        for (const Task *task = TASKS; task->name; task++) {
            if (!(task->kind & (QUERIES | TRAINING))) continue;
            // What an evaluator keeps from one query counts in the next, but a trainer has a limit of its
            // own.
            if (task->kind == TRAINING) before = heap.live;
            heap.peak = 0;
            check_ok(task->run(&fixture), task->name, 0);
            size_t used = heap.peak - before,
                   allowed = device.memory_limit + ON_TOP + (task->kind == TRAINING ? SAMPLE : 0);
            check_true(used <= allowed, "the limit is exceeded", task->name, (int)used);
            take_result(&fixture);
        }
        fixture_free(&fixture);
    }
}

// The first rounds also make what the library and libc keep for good, but only a leak adds to the heap in
// every one.
void tables_leave_nothing_on_the_heap(void) {
    device.threads = 1;
    size_t before, rounds = 0;
    do {
        CHECK(++rounds <= 10);
        before = heap.live;
        Fixture fixture = fixture_of(USUAL);
        fixture_add_table(&fixture);
        run_tasks(&fixture, TABLES | TABLE_LEARNING);
        fixture_free(&fixture);
        await_threads(1);
    } while (heap.live > before);
}

void fields_need_no_heap(void) {
    Fixture fixture = fixture_of(USUAL);
    fixture_add_table(&fixture);
    bspn_matrix cells = bspn_table_cells(fixture.table);
    const double *row = (const double *)cells.data + cells.cols;
    heap.cap = 0;
    for (uint32_t place = 0; place < cells.cols; place++) {
        char text[128];
        size_t needed;
        double cell;
        OK(bspn_schema_decode(bspn_table_schema(fixture.table), place, row[place], text, sizeof text,
                              &needed));
        OK(bspn_schema_encode(bspn_table_schema(fixture.table), place, text, needed - 1, &cell));
        // Text has a timestamp's microseconds.
        CHECK(fabs(cell - row[place]) < 1e-6);
    }
    heap.cap = SIZE_MAX;
    CHECK(heap.least_wanted == SIZE_MAX);
    fixture_free(&fixture);
}

void the_limit_that_a_refusal_names_is_enough(void) {
    device.memory_limit = 1;
    Fixture fixture = fixture_of(USUAL);
    bspn_error *error = bspn_log_likelihood(fixture.evaluator, &fixture.data, fixture.out, fixture.room);
    CHECK(sscanf(bspn_error_message(error), "memory_limit is 1 bytes, but this call needs %zu",
                 &device.memory_limit) == 1);
    bspn_error_free(error);
    bspn_evaluator *evaluator = evaluator_of(fixture.model);
    OK(bspn_log_likelihood(evaluator, &fixture.data, fixture.out, fixture.room));
    EXACT(fixture.out[0], score_row(fixture.model, fixture.data.data));
    bspn_evaluator_free(evaluator);
    fixture_free(&fixture);
}

void without_threads_the_caller_works(void) {
    uint64_t digests[3];
    const size_t allowed[] = {SIZE_MAX, 1, 0};
    for (size_t i = 0; i < LEN(allowed); i++) {
        heap.threads_left = allowed[i];
        Fixture fixture = fixture_of(USUAL);
        digests[i] = run_tasks(&fixture, QUERIES | TRAINING | LEARNING);
        if (i > 0) await_threads(1);
        CHECK(i > 0 || SIZE_MAX - heap.threads_left > 1);
        CHECK(digests[i] == digests[0]);
        fixture_free(&fixture);
        await_threads(1);
    }
}

// A class root has one position in its grid, but makes three blocks for each class.
void many_class_roots_under_a_cap(void) {
    enum { CLASSES = 1000 };
    const bspn_variable variables[] = {{BSPN_GAUSSIAN, 0}, {BSPN_CATEGORICAL, CLASSES}};
    bspn_builder *builder;
    bspn_layer layers[CLASSES], classes, root;
    OK(bspn_builder_new(variables, 2, 0, &builder));
    OK(bspn_add_leaves(builder, (uint32_t[]){0}, 1, 1, &layers[0]));
    for (size_t i = 1; i < CLASSES; i++) layers[i] = layers[0];
    OK(bspn_add_stack(builder, layers, CLASSES, &classes));
    heap.cap = heap.live + (20 << 20);
    bspn_error *error;
    while (!(error = bspn_add_class_root(builder, classes, 1, &root))) {
    }
    heap.cap = SIZE_MAX;
    check_refused(error, BSPN_ERROR_MEMORY, "the blocks", -1, -1, "class root", 0);
    bspn_builder_free(builder);
}
