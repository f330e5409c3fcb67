// Models from layers.
#pragma once

#include "model.hpp"

#include <vector>

namespace blockspn {

using Block = bspn_block;

// A layer of a Builder, from which the next is chained. Its calls need the builder to be alive; its id does
// not.
class Layer {
  public:
    operator LayerId() const noexcept { return id_; }
    Block block(uint32_t index) const noexcept { return {id_, index}; }

    Layer decompositions(uint32_t num_decomps, Span<const uint32_t> permutations = {}) const {
        return {builder_,    bspn_add_decompositions, id_,
                num_decomps, permutations.data(),     permutations.size()};
    }
    Layer permute_product(uint32_t num_factors) const {
        return {builder_, bspn_add_permute_product, id_, num_factors};
    }
    Layer reduce_product(uint32_t num_factors) const {
        return {builder_, bspn_add_reduce_product, id_, num_factors};
    }
    Layer sum(uint32_t num_sums) const { return {builder_, bspn_add_sum, id_, num_sums}; }
    Layer merge_decomps(uint32_t num_decomps) const {
        return {builder_, bspn_add_merge_decomps, id_, num_decomps};
    }
    Layer root_sum() const { return {builder_, bspn_add_root_sum, id_}; }
    Layer class_root(uint32_t class_column) const {
        return {builder_, bspn_add_class_root, id_, class_column};
    }
    // Returns this layer.
    Layer set_parameters(Span<const double> values) const {
        detail::check(bspn_set_parameters(builder_, id_, values.data(), values.size()));
        return *this;
    }
    // The model whose root is this layer.
    Model build() const { return Model(detail::result<bspn_model *>(bspn_builder_build, builder_, id_)); }

  private:
    friend class Builder;
    template <class Function, class... Arguments>
    Layer(bspn_builder *builder, Function add, Arguments... arguments)
        : builder_(builder), id_(detail::result<LayerId>(add, builder, arguments...)) {}

    bspn_builder *builder_;
    LayerId id_;
};

class Builder : public detail::Owner<bspn_builder, bspn_builder_free> {
  public:
    explicit Builder(Span<const Variable> variables, uint64_t seed = 0)
        : Owner(detail::result<bspn_builder *>(bspn_builder_new, variables.data(), variables.size(), seed)),
          num_variables_(variables.size()) {}

    // For every column.
    Layer leaves(uint32_t num_components = 1) {
        return {get(), bspn_add_leaves, nullptr, num_variables_, num_components};
    }
    Layer leaves_of(Span<const uint32_t> columns, uint32_t num_components = 1) {
        return {get(), bspn_add_leaves, columns.data(), columns.size(), num_components};
    }
    Layer stack(Span<const Layer> inputs) {
        return {get(), bspn_add_stack, ids(inputs).data(), inputs.size()};
    }
    Layer product(Span<const Layer> inputs, uint32_t kind = BSPN_PRODUCT_AUTO) {
        return {get(), bspn_add_product, ids(inputs).data(), inputs.size(), kind};
    }
    Layer mixture(Span<const Layer> inputs, uint32_t num_sums) {
        return {get(), bspn_add_mixture, ids(inputs).data(), inputs.size(), num_sums};
    }
    Layer selection(Span<const Block> blocks, uint32_t num_decomps = 1) {
        return {get(), bspn_add_selection, blocks.data(), blocks.size(), num_decomps};
    }

  private:
    std::vector<LayerId> ids(Span<const Layer> inputs) const {
        for (size_t i = 0; i < inputs.size(); i++) {
            if (inputs.data()[i].builder_ == get()) continue;
            throw Error(BSPN_ERROR_ARGUMENT, "inputs[" + std::to_string(i) + "] belongs to another builder");
        }
        return std::vector<LayerId>(inputs.data(), inputs.data() + inputs.size());
    }

    size_t num_variables_;
};

} // namespace blockspn
