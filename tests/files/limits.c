// The limits of docs/limits.md: what lies within is taken, and what does not is refused with little memory.
#include "support.h"

#include <sys/resource.h>
#include <unistd.h>

enum { MAX_VARIABLES = 1 << 20, MAX_WIDTH = 1 << 24, HEADROOM_BYTES = 32 << 20 };

// Zeros are layer 0 and column 0.
static uint32_t zeros[1 << 14];
static bspn_variable gaussians[MAX_VARIABLES + 1];

// From here on, taking more than HEADROOM_BYTES fails or ends the process.
static void cap_memory(void) {
    size_t pages = strtoul((const char *)read_file("/proc/self/statm").bytes, NULL, 10);
    rlim_t cap = pages * (size_t)sysconf(_SC_PAGESIZE) + HEADROOM_BYTES;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){cap, cap}) == 0);
}

#define RUN_CAPPED(test) (printf("%s\n", #test), fflush(stdout), CHECK(in_child(test) == EXIT_SUCCESS))

// A builder whose layer 0 has so many blocks of leaves, all of its one variable.
static bspn_builder *with_leaves(size_t blocks, uint32_t width) {
    bspn_builder *builder;
    bspn_layer leaves;
    OK(bspn_builder_new(gaussians, 1, 0, &builder));
    OK(bspn_add_leaves(builder, zeros, blocks, width, &leaves));
    return builder;
}

// Builds sums upon sums, side by side in so many decompositions.
static bspn_error *build_sums(uint32_t decompositions, int depth, uint32_t width) {
    bspn_builder *builder = with_leaves(1, 1);
    bspn_layer top;
    bspn_model *model;
    OK(bspn_add_decompositions(builder, 0, decompositions, NULL, 0, &top));
    for (int i = 0; i < depth; i++) OK(bspn_add_sum(builder, top, width, &top));
    OK(bspn_add_root_sum(builder, top, &top));
    bspn_error *error = bspn_builder_build(builder, top, &model);
    bspn_builder_free(builder);
    bspn_model_free(model);
    return error;
}

static void too_many_variables_or_values_are_refused(void) {
    bspn_builder *builder;
    bspn_model *model;
    OK(bspn_builder_new(gaussians, MAX_VARIABLES, 0, &builder));
    bspn_builder_free(builder);
    cap_memory();
    REFUSED(bspn_builder_new(gaussians, MAX_VARIABLES + 1, 0, &builder), STRUCTURE, "1048576");
    REFUSED(bspn_model_new(gaussians, MAX_VARIABLES + 1, NULL, NULL, &model), STRUCTURE, "1048576");
    bspn_variable words = {BSPN_CATEGORICAL, MAX_WIDTH + 1};
    REFUSED(bspn_model_new(&words, 1, NULL, NULL, &model), ARGUMENT, "16777216");
}

static void a_layer_may_reach_a_limit_but_not_pass_it(void) {
    bspn_layer layer;
    cap_memory();
    bspn_builder *builder = with_leaves(4, 64);
    OK(bspn_add_permute_product(builder, 0, 4, &layer));
    REFUSED(bspn_add_leaves(builder, zeros, 1, MAX_WIDTH + 1, &layer), STRUCTURE, "more than 16777216 nodes");
    bspn_builder_free(builder);

    // The leaves have two parameters each.
    builder = with_leaves(1, 1 << 16);
    REFUSED(bspn_add_sum(builder, 0, (1 << 15) - 1, &layer), STRUCTURE, "more than 2147483648 parameters");
    OK(bspn_add_sum(builder, 0, (1 << 15) - 2, &layer));
    bspn_builder_free(builder);

    builder = with_leaves(LEN(zeros), 1);
    REFUSED(bspn_add_mixture(builder, zeros, LEN(zeros), 1, &layer), STRUCTURE, "more than 67108864 links");
    REFUSED(bspn_add_stack(builder, zeros, LEN(zeros), &layer), STRUCTURE, "more than 16777216 blocks");
    bspn_builder_free(builder);
}

static void layers_that_pass_a_limit_only_together_are_refused(void) {
    cap_memory();
    OK(build_sums(10, 4, 64));
    REFUSED(build_sums(1 << 22, 4, 1), STRUCTURE, "more than 16777216 blocks");
    REFUSED(build_sums(1 << 22, 1, 512), STRUCTURE, "more than 1073741824 nodes");
    REFUSED(build_sums(1 << 22, 2, 32), STRUCTURE, "more than 2147483648 parameters");
    REFUSED(build_sums(1 << 22, 1, MAX_WIDTH + 1), STRUCTURE, "more than 16777216 nodes");
}

static void ready_made_structures_beyond_a_limit_are_refused(void) {
    bspn_structure_options options;
    bspn_model *model;
    cap_memory();
    bspn_structure_options_init(&options, sizeof options);
    options.width = 1 << 14;
    REFUSED(bspn_model_new(gaussians, 784, NULL, &options, &model), STRUCTURE, "2147483648 parameters");
    options.width = 1;
    options.repetitions = 1 << 15;
    REFUSED(bspn_model_new(gaussians, 784, NULL, &options, &model), STRUCTURE, "16777216 blocks");
}

static void files_beyond_a_limit_are_refused(void) {
    bspn_model *model;
    cap_memory();
    write_file("huge", "", 0);
    CHECK(truncate("huge", ((off_t)1 << 30) + 1) == 0);
    REFUSED(bspn_model_import_deeprob("huge", &model), FORMAT, "1073741824");
    CHECK(truncate("huge", ((off_t)1 << 35) + 1) == 0);
    REFUSED(bspn_model_load("huge", &model), FORMAT, "34359738368");

    contents file = edited(read_file(FROZEN_MODEL), "\"num_decomps\":2,\"permutations\":[", ']',
                           "\"num_decomps\":2000000,\"permutations\":null");
    REFUSED(bspn_model_from_bytes(file.bytes, file.len, &model), FORMAT, "more than 16777216 blocks");
}

static void check_is_made_and_normalised(const bspn_variable *variables, size_t count) {
    static double missing[224 * 224 * 3];
    bspn_structure_options options;
    bspn_model *model;
    CHECK(count <= LEN(missing));
    for (size_t column = 0; column < count; column++) missing[column] = NAN;
    bspn_structure_options_init(&options, sizeof options);
    options.width = 2;
    options.repetitions = 1;
    OK(bspn_model_new(variables, count, NULL, &options, &model));
    EXACT(score_row(model, missing), 0.0);
    bspn_model_free(model);
}

static void a_colour_photograph_and_a_large_vocabulary_fit(void) {
    check_is_made_and_normalised(gaussians, 224 * 224 * 3);
    check_is_made_and_normalised(&(bspn_variable){BSPN_CATEGORICAL, 1000000}, 1);
}

void test_limits(void) {
    for (size_t column = 0; column < LEN(gaussians); column++) gaussians[column].family = BSPN_GAUSSIAN;
    RUN_CAPPED(too_many_variables_or_values_are_refused);
    RUN_CAPPED(a_layer_may_reach_a_limit_but_not_pass_it);
    RUN_CAPPED(layers_that_pass_a_limit_only_together_are_refused);
    RUN_CAPPED(ready_made_structures_beyond_a_limit_are_refused);
    RUN_CAPPED(files_beyond_a_limit_are_refused);
    RUN(a_colour_photograph_and_a_large_vocabulary_fit);
}
