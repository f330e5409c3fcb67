// The builder. Whatever it accepts must lead to a distribution, or to a clear error on the way there.
#include "sweep.h"

// The layers that each case starts from.
enum { BOTH, PRODUCT, FIRST, SECOND, FIRST_THRICE, PRODUCT_TWICE, LAYERS };

static bspn_builder *builder;
static bspn_layer added;

static void prepare(void) {
    OK(bspn_builder_new(PAIR_VARIABLES, 2, 0, &builder));
    OK(bspn_add_leaves(builder, NULL, 2, 2, &added));
    OK(bspn_add_reduce_product(builder, BOTH, 2, &added));
    OK(bspn_add_leaves(builder, (uint32_t[]){0}, 1, 2, &added));
    OK(bspn_add_leaves(builder, (uint32_t[]){1}, 1, 2, &added));
    OK(bspn_add_stack(builder, (bspn_layer[]){FIRST, FIRST, FIRST}, 3, &added));
    OK(bspn_add_stack(builder, (bspn_layer[]){PRODUCT, PRODUCT}, 2, &added));
}

// Puts a root above a layer, with a product between them if it has two scopes.
static void finish(bspn_layer top, bool has_two_scopes) {
    bspn_model *model;
    if ((!has_two_scopes || accepted(bspn_add_permute_product(builder, top, 2, &top))) &&
        accepted(bspn_add_root_sum(builder, top, &top)) &&
        accepted(bspn_builder_build(builder, top, &model))) {
        check_and_free_model(model);
    }
    bspn_builder_free(builder);
}

static void check_layer(bspn_error *error, bool has_two_scopes) {
    bool is_added = accepted(error);
    if (!is_added) OK(bspn_add_sum(builder, PRODUCT, 1, &added));
    CHECK(added == LAYERS);
    finish(added, is_added && has_two_scopes);
}

#define ADD(function, has_two_scopes, ...)                                                                   \
    (prepare(), check_layer(function(POINTER(builder), __VA_ARGS__, POINTER(&added)), has_two_scopes))
#define INPUT(layer) LAYER(layer, LAYERS)

static void leaves(void) {
    const uint32_t columns[] = {U32(1), 0};
    ADD(bspn_add_leaves, true, POINTER(&columns[0]), SIZE(2), U32(3));
}

static void decompositions(void) {
    const uint32_t orders[] = {U32(1), 0, 0, 1};
    ADD(bspn_add_decompositions, true, INPUT(BOTH), U32(2), POINTER(&orders[0]), SIZE(4));
}

static void random_decompositions(void) {
    ADD(bspn_add_decompositions, true, INPUT(BOTH), U32(2), NULL, SIZE(0));
}

static void permute_product(void) {
    ADD(bspn_add_permute_product, false, INPUT(BOTH), U32(2));
}

static void reduce_product(void) {
    ADD(bspn_add_reduce_product, false, INPUT(BOTH), U32(2));
}

static void sum(void) {
    ADD(bspn_add_sum, true, INPUT(BOTH), U32(2));
}

static void merge_decomps(void) {
    ADD(bspn_add_merge_decomps, false, INPUT(PRODUCT_TWICE), U32(2));
}

static void root_sum(void) {
    ADD(bspn_add_root_sum, false, INPUT(PRODUCT_TWICE));
}

static void class_root(void) {
    ADD(bspn_add_class_root, false, INPUT(FIRST_THRICE), U32(1));
}

static void stack(void) {
    const bspn_layer inputs[] = {INPUT(PRODUCT), PRODUCT_TWICE};
    ADD(bspn_add_stack, false, POINTER(&inputs[0]), SIZE(2));
}

static void product(void) {
    const bspn_layer inputs[] = {INPUT(FIRST), SECOND};
    ADD(bspn_add_product, false, POINTER(&inputs[0]), SIZE(2), U32(BSPN_PRODUCT_REDUCE));
}

static void mixture(void) {
    const bspn_layer inputs[] = {INPUT(PRODUCT), PRODUCT};
    ADD(bspn_add_mixture, false, POINTER(&inputs[0]), SIZE(2), U32(2));
}

static void selection(void) {
    const bspn_block blocks[] = {{INPUT(BOTH), U32(1)}, {FIRST, 0}};
    ADD(bspn_add_selection, true, POINTER(&blocks[0]), SIZE(2), U32(1));
}

static void set_parameters(void) {
    const double values[12] = {REAL(2), 1, 1, 1, 2, 3, 1, 0, 0, 5, 5, 5};
    prepare();
    accepted(bspn_set_parameters(POINTER(builder), INPUT(BOTH), POINTER(&values[0]), SIZE(LEN(values))));
    finish(BOTH, true);
}

static void builder_new(void) {
    const bspn_variable variables[] = {{U32(BSPN_BINOMIAL), U32(3)}, PAIR_VARIABLES[1]};
    size_t count = SIZE(2);
    if (!accepted(bspn_builder_new(POINTER(&variables[0]), count, U64(3), POINTER(&builder)))) return;
    OK(bspn_add_leaves(builder, NULL, count, 2, &added));
    finish(added, count == 2);
}

static void builder_build(void) {
    bspn_model *model;
    prepare();
    OK(bspn_add_root_sum(builder, PRODUCT, &added));
    if (accepted(bspn_builder_build(POINTER(builder), LAYER(added, LAYERS + 1), POINTER(&model))))
        check_and_free_model(model);
    bspn_builder_free(builder);
}

void awkward_arguments_to_layers(void) {
    SWEEP(leaves);
    SWEEP(decompositions);
    SWEEP(random_decompositions);
    SWEEP(permute_product);
    SWEEP(reduce_product);
    SWEEP(sum);
    SWEEP(merge_decomps);
    SWEEP(root_sum);
    SWEEP(class_root);
    SWEEP(stack);
    SWEEP(product);
    SWEEP(mixture);
    SWEEP(selection);
    SWEEP(set_parameters);
    SWEEP(builder_new);
    SWEEP(builder_build);
}
