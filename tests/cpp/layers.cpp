// Building from layers, and looking at them afterwards.
#include "check.hpp"

using Grid = std::pair<size_t, size_t>;
using Ids = std::vector<uint32_t>;

static void libspn_example_has_its_shapes() {
    Builder builder(std::vector(3, indicator(2)));
    const Layer orders = builder.leaves().decompositions(2, {0, 1, 2, 1, 0, 2});
    const Layer sums = orders.permute_product(2).sum(2);
    const Model model = sums.permute_product(2).merge_decomps(1).root_sum().build();
    CHECK(model.num_layers() == 7 && model.root() == 6 && model.num_parameters() == 32 + 8);
    CHECK(model.layer_kind(sums) == BSPN_LAYER_SUM && model.layer_inputs(sums) == Ids{2});
    CHECK(model.layer_grid(orders) == Grid{4, 2} && model.block_width(2, 1, 0) == 4);
    CHECK(model.block_scope(sums, 1, 0) == Ids{1, 2} && model.block_scope(sums, 1, 1) == Ids{0, 2});
    CHECK(model.block_scope(orders, 0, 0).empty() && model.parameters(orders).empty());
}

static void layers_with_several_inputs_join() {
    Builder builder({categorical(2), gaussian(), indicator(2)});
    const Layer leaves = builder.leaves_of({0, 1}, 3);
    const std::vector columns{builder.selection({leaves.block(0)}), builder.selection({leaves.block(1)})};
    const Layer outer = builder.product(columns, BSPN_PRODUCT_PERMUTE), inner = leaves.reduce_product(2);
    const Layer mixed = builder.mixture({outer, inner}, 5), classes = builder.stack({mixed, inner});
    const Model model = classes.class_root(2).build();
    CHECK(model.block_width(outer, 0, 0) == 9 && model.block_width(inner, 0, 0) == 3);
    CHECK(model.parameters(mixed).size() == 12 * 5 && model.layer_grid(classes) == Grid{1, 2});
    CHECK(model.layer_inputs(classes) == Ids{mixed, inner} && model.block_scope(columns[1], 0, 0) == Ids{1});
    CHECK(model.layer_kind(model.root()) == BSPN_LAYER_CLASS_ROOT);
}

static void the_seed_decides_the_parameters() {
    const auto drawn = [](uint64_t seed) {
        return Builder({indicator(4)}, seed).leaves().root_sum().build().parameters(1);
    };
    CHECK(drawn(1) == drawn(1) && drawn(1) != drawn(2));
}

static void layers_follow_their_builder_and_no_other() {
    Builder first({indicator(2)}), other({indicator(2)});
    const Layer own = first.leaves(), foreign = other.leaves();
    Builder moved = std::move(first);
    REFUSED(ARGUMENT, "inputs[1] belongs to another builder", moved.mixture({own, foreign}, 1));
    REFUSED(ARGUMENT, "num_sums", own.sum(0));
    CHECK(moved.mixture({own}, 1).build().num_layers() == 2);
}

void test_layers() {
    RUN(libspn_example_has_its_shapes);
    RUN(layers_with_several_inputs_join);
    RUN(the_seed_decides_the_parameters);
    RUN(layers_follow_their_builder_and_no_other);
}
