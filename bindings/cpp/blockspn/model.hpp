// Models, their files, and the options that make and place them.
#pragma once

#include "schema.hpp"
#include "views.hpp"

#include <utility>

namespace blockspn {

using Variable = bspn_variable;
using LayerId = bspn_layer;

constexpr Variable indicator(uint32_t num_values) {
    return {BSPN_INDICATOR, num_values};
}
constexpr Variable categorical(uint32_t num_values) {
    return {BSPN_CATEGORICAL, num_values};
}
constexpr Variable binomial(uint32_t num_values) {
    return {BSPN_BINOMIAL, num_values};
}
constexpr Variable poisson() {
    return {BSPN_POISSON, 0};
}
constexpr Variable gaussian() {
    return {BSPN_GAUSSIAN, 0};
}
constexpr Variable histogram() {
    return {BSPN_HISTOGRAM, 0};
}

struct DeviceOptions : bspn_device_options {
    DeviceOptions() noexcept { bspn_device_options_init(this, sizeof(bspn_device_options)); }
};

struct StructureOptions : bspn_structure_options {
    StructureOptions() noexcept { bspn_structure_options_init(this, sizeof(bspn_structure_options)); }
};

// The bins of a histogram column.
struct Bins {
    // Ascending, and one more than the bins; none before training.
    std::vector<double> edges;
    // The spacing of the column's values, or 0 if they are not evenly spaced.
    double step = 0;
};

class Model : public detail::Owner<bspn_model, bspn_model_free> {
  public:
    using Owner::Owner;
    // An untrained, ready-made structure.
    explicit Model(Span<const Variable> variables, const std::optional<View> &data = {},
                   const StructureOptions &options = {})
        : Model(make(bspn_model_new, variables.data(), variables.size(), detail::get(data), &options)) {}

    // Paths are in UTF-8.
    static Model load(const std::string &path) { return make(bspn_model_load, detail::c_path(path)); }
    static Model import_deeprob(const std::string &path) {
        return make(bspn_model_import_deeprob, detail::c_path(path));
    }
    static Model from_bytes(Span<const uint8_t> bytes) {
        return make(bspn_model_from_bytes, bytes.data(), bytes.size());
    }
    void save(const std::string &path) const { detail::check(bspn_model_save(get(), detail::c_path(path))); }
    void export_deeprob(const std::string &path) const {
        detail::check(bspn_model_export_deeprob(get(), detail::c_path(path)));
    }
    void export_dot(const std::string &path) const {
        detail::check(bspn_model_export_dot(get(), detail::c_path(path)));
    }
    std::vector<uint8_t> to_bytes() const {
        return detail::results<std::vector<uint8_t>>(bspn_model_to_bytes, get());
    }

    // Another owner of the same model; it copies nothing.
    Model clone() const { return make(bspn_model_clone, get()); }
    [[nodiscard]] Model with_parameters(LayerId layer, Span<const double> values) const {
        return make(bspn_model_with_parameters, get(), layer, values.data(), values.size());
    }
    // With none, the model has no names.
    [[nodiscard]] Model with_schema(const std::optional<Schema> &schema) const {
        return make(bspn_model_with_schema, get(), schema ? schema->get() : nullptr);
    }

    bool has_schema() const noexcept { return bspn_model_schema(get()) != nullptr; }
    Schema schema() const {
        if (!has_schema()) throw Error(BSPN_ERROR_ARGUMENT, "the model has no schema");
        return Schema(bspn_model_schema(get()));
    }
    size_t num_variables() const noexcept { return bspn_model_num_variables(get()); }
    size_t num_parameters() const noexcept { return bspn_model_num_parameters(get()); }
    size_t num_layers() const noexcept { return bspn_model_num_layers(get()); }
    LayerId root() const noexcept { return bspn_model_root(get()); }
    std::vector<Variable> variables() const {
        std::vector<Variable> out(num_variables());
        detail::check(bspn_model_variables(get(), out.data(), out.size()));
        return out;
    }
    std::vector<double> parameters(LayerId layer) const {
        return detail::results<std::vector<double>>(bspn_model_parameters, get(), layer);
    }
    Bins bins(uint32_t column) const {
        Bins out;
        out.edges = detail::results<std::vector<double>>(bspn_model_bins, get(), column, &out.step);
        return out;
    }
    uint32_t layer_kind(LayerId layer) const {
        return detail::result<uint32_t>(bspn_model_layer_kind, get(), layer);
    }
    std::vector<LayerId> layer_inputs(LayerId layer) const {
        return detail::results<std::vector<LayerId>>(bspn_model_layer_inputs, get(), layer);
    }
    // The numbers of scopes and of decompositions.
    std::pair<size_t, size_t> layer_grid(LayerId layer) const {
        std::pair<size_t, size_t> grid;
        detail::check(bspn_model_layer_grid(get(), layer, &grid.first, &grid.second));
        return grid;
    }
    size_t block_width(LayerId layer, size_t scope, size_t decomposition) const {
        return detail::result<size_t>(bspn_model_block_width, get(), layer, scope, decomposition);
    }
    std::vector<uint32_t> block_scope(LayerId layer, size_t scope, size_t decomposition) const {
        return detail::results<std::vector<uint32_t>>(bspn_model_block_scope, get(), layer, scope,
                                                      decomposition);
    }
    std::string summary() const { return detail::text_result(bspn_model_summary, get()); }

  private:
    template <class Function, class... Arguments>
    static Model make(Function function, Arguments... arguments) {
        return Model(detail::result<bspn_model *>(function, arguments...));
    }
};

} // namespace blockspn
