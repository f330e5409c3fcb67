// A program written for release 0.1, with that release's header. Neither is ever changed.
#include "blockspn.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))
#define OK(call) CHECK((call) == NULL)

enum { ROWS = 400, UNTOUCHED = 0xAB };

static void fail(const char *condition, int line) {
    fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, line, condition);
    exit(EXIT_FAILURE);
}

static const bspn_variable VARIABLES[] = {{BSPN_CATEGORICAL, 2}, {BSPN_GAUSSIAN, 0}};
static double cells[ROWS][2];

// Room for a struct, after which lie `margin` marked bytes and then a page that cannot even be read.
static void *fenced(size_t size, size_t margin) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return memset(pages + page - margin - size, UNTOUCHED, size + margin);
}

static void check_margin(const void *options, size_t size, size_t margin) {
    for (size_t i = size; i < size + margin; i++) CHECK(((const unsigned char *)options)[i] == UNTOUCHED);
}

static int note_progress(const bspn_progress *progress, void *last) {
    *(bspn_progress *)last = *progress;
    return 0;
}

// The first column is a fair coin, and the second lies near 10 times the first.
static void check_and_free(bspn_model *model, const bspn_device_options *device) {
    bspn_evaluator *evaluator;
    OK(bspn_evaluator_new(model, device, &evaluator));
    double row[2] = {1, NAN}, score;
    bspn_matrix query = bspn_row_major(row, BSPN_F64, 1, 2);
    bspn_matrix_mut filled = bspn_row_major_mut(row, BSPN_F64, 1, 2);
    OK(bspn_log_likelihood(evaluator, &query, &score, 1));
    OK(bspn_moments(evaluator, &query, &filled, NULL));
    CHECK(fabs(exp(score) - 0.5) < 0.1 && fabs(row[1] - 10) < 1);

    row[0] = 2;
    bspn_error *error = bspn_log_likelihood(evaluator, &query, &score, 1);
    CHECK(bspn_error_code(error) == BSPN_ERROR_DATA && bspn_error_row(error) == 0 &&
          bspn_error_column(error) == 0);
    bspn_error_free(error);
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static size_t at_most(size_t size, size_t limit) {
    return size < limit ? size : limit;
}

// Trains as a client whose structs end after `limit` bytes, if they are that long.
static void train_with_structs_of(size_t limit, size_t margin) {
    const size_t sizes[] = {at_most(sizeof(bspn_structure_options), limit),
                            at_most(sizeof(bspn_fit_options), limit),
                            at_most(sizeof(bspn_device_options), limit)};
    bspn_structure_options *structure = fenced(sizes[0], margin);
    bspn_fit_options *options = fenced(sizes[1], margin);
    bspn_device_options *device = fenced(sizes[2], margin);
    bspn_structure_options_init(structure, sizes[0]);
    bspn_fit_options_init(options, sizes[1]);
    bspn_device_options_init(device, sizes[2]);
    bspn_progress last = {0};
    if (limit > offsetof(bspn_device_options, device)) device->device = BSPN_DEVICE_CPU;
    if (limit > offsetof(bspn_fit_options, num_iter)) options->num_iter = 30;
    if (limit > offsetof(bspn_fit_options, user)) options->progress = note_progress, options->user = &last;

    bspn_matrix data = bspn_row_major(cells, BSPN_F64, ROWS, 2);
    bspn_model *start, *model;
    OK(bspn_model_new(VARIABLES, 2, NULL, structure, &start));
    OK(bspn_fit(start, &data, options, device, &model));
    bspn_model_free(start);
    check_and_free(model, device);
    CHECK(limit < sizeof *options || (last.iteration == 30 && last.state == BSPN_STOPPED_ITERATIONS));
    check_margin(structure, sizes[0], margin);
    check_margin(options, sizes[1], margin);
    check_margin(device, sizes[2], margin);
}

static void build_train_and_store(void) {
    bspn_builder *builder;
    bspn_layer layer;
    bspn_model *start, *model, *loaded;
    OK(bspn_builder_new(VARIABLES, 2, 0, &builder));
    OK(bspn_add_leaves(builder, NULL, 2, 2, &layer));
    OK(bspn_set_parameters(builder, layer, (double[]){0.9, 0.1, 0.1, 0.9, 2, 3, 8, 3}, 8));
    OK(bspn_add_reduce_product(builder, layer, 2, &layer));
    OK(bspn_add_root_sum(builder, layer, &layer));
    OK(bspn_builder_build(builder, layer, &start));
    bspn_builder_free(builder);

    bspn_matrix data = bspn_row_major(cells, BSPN_F64, ROWS, 2);
    bspn_trainer *trainer;
    OK(bspn_trainer_new(start, &data, NULL, NULL, &trainer));
    for (int step = 0; step < 5; step++) {
        OK(bspn_trainer_accumulate(trainer, &data, NULL, NULL));
        OK(bspn_trainer_update(trainer, 1));
    }
    OK(bspn_trainer_model(trainer, &model));
    OK(bspn_model_save(model, "client.bspn"));
    OK(bspn_model_load("client.bspn", &loaded));
    check_and_free(loaded, NULL);
    bspn_trainer_free(trainer);
    bspn_model_free(start);
    bspn_model_free(model);
}

int main(void) {
    for (int row = 0; row < ROWS; row++) {
        cells[row][0] = row % 2;
        cells[row][1] = 10 * (row % 2) + sin(row);
    }
    for (size_t limit = sizeof(size_t); limit <= sizeof(bspn_fit_options); limit += sizeof(size_t)) {
        train_with_structs_of(limit, 0);
        train_with_structs_of(limit, 256);
    }
    build_train_and_store();
    return EXIT_SUCCESS;
}
