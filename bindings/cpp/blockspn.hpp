// blockspn for C++17. A function here does what its namesake in blockspn.h does, and throws Error where that
// returns one. Enumerations are the BSPN_* constants.
#pragma once

#include <blockspn.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace blockspn {

using Variable = bspn_variable;
using Block = bspn_block;
using LayerId = bspn_layer;
using Progress = bspn_progress;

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

// The library's version, such as "0.1.0".
inline const char *version() noexcept {
    return bspn_version();
}

class Error : public std::runtime_error {
  public:
    Error(uint32_t code, const std::string &message, int64_t row = -1, int64_t column = -1)
        : std::runtime_error(message), code_(code), row_(row), column_(column) {}

    // One of BSPN_ERROR_*.
    uint32_t code() const noexcept { return code_; }
    // The cell at fault, or -1.
    int64_t row() const noexcept { return row_; }
    int64_t column() const noexcept { return column_; }

  private:
    uint32_t code_;
    int64_t row_, column_;
};

// Borrows adjacent elements: a vector, an array, or a pointer with a length. A braced list lasts for one
// call.
template <class T> class Span {
    template <class Container> using Pointer = decltype(std::data(std::declval<Container &>()));

  public:
    Span() = default;
    Span(T *data, size_t size) : data_(data), size_(size) {}
    Span(std::initializer_list<std::remove_const_t<T>> list) : Span(std::data(list), list.size()) {}
    template <class Container, class = std::enable_if_t<std::is_convertible_v<Pointer<Container>, T *>>>
    Span(Container &&container) : Span(std::data(container), std::size(container)) {}

    T *data() const noexcept { return data_; }
    size_t size() const noexcept { return size_; }

  private:
    T *data_ = nullptr;
    size_t size_ = 0;
};

namespace detail {

// Owns a C handle, and can only be moved. Once it has been moved from, calls that can fail throw.
template <class Raw, void (*Free)(Raw *)> class Owner {
  public:
    // Adopts a handle from the C API.
    explicit Owner(Raw *raw) noexcept : raw_(raw) {}
    // Lends the handle to the C API.
    Raw *get() const noexcept { return raw_.get(); }
    // Leaves the freeing to the caller.
    Raw *release() noexcept { return raw_.release(); }

  private:
    struct Deleter {
        void operator()(Raw *raw) const noexcept { Free(raw); }
    };
    std::unique_ptr<Raw, Deleter> raw_;
};

using OwnedError = Owner<bspn_error, bspn_error_free>;

inline void check(bspn_error *error) {
    if (!error) return;
    const OwnedError owner(error);
    throw Error(bspn_error_code(error), bspn_error_message(error), bspn_error_row(error),
                bspn_error_column(error));
}

// Makes a call that ends in (out).
template <class T, class Function, class... Arguments> T result(Function function, Arguments... arguments) {
    T out{};
    check(function(arguments..., &out));
    return out;
}

// Makes a call that ends in (out, capacity, needed).
template <class Container, class Function, class... Arguments>
Container results(Function function, Arguments... arguments) {
    size_t needed = 0;
    check(function(arguments..., nullptr, 0, &needed));
    Container out(needed, typename Container::value_type{});
    check(function(arguments..., out.data(), out.size(), &needed));
    return out;
}

inline Error wrong_length(const char *name, size_t length, const std::string &wanted) {
    return {BSPN_ERROR_ARGUMENT,
            std::string(name) + " has " + std::to_string(length) + " elements, not " + wanted};
}

inline const char *c_path(const std::string &path) {
    if (path.find('\0') != std::string::npos) throw Error(BSPN_ERROR_ARGUMENT, "path contains a NUL");
    return path.c_str();
}

template <class T> constexpr uint32_t element_type() {
    // By size, since int64_t is long on some platforms and long long on others.
    constexpr bool is_int =
        std::is_integral_v<T> && std::is_signed_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);
    static_assert(is_int || std::is_same_v<T, float> || std::is_same_v<T, double> ||
                      std::is_same_v<T, uint8_t>,
                  "cells must be float, double, uint8_t, int32_t or int64_t");
    if (is_int) return sizeof(T) == 4 ? BSPN_I32 : BSPN_I64;
    return std::is_same_v<T, float> ? BSPN_F32 : std::is_same_v<T, double> ? BSPN_F64 : BSPN_U8;
}

template <class Raw> class Table {
  public:
    // Row after row.
    template <class T> Table(T *data, size_t rows, size_t cols) {
        constexpr uint32_t type = element_type<std::remove_const_t<T>>();
        if constexpr (std::is_same_v<Raw, bspn_matrix>) {
            raw_ = bspn_row_major(data, type, rows, cols);
        } else {
            raw_ = bspn_row_major_mut(data, type, rows, cols);
        }
    }
    // Cell (r, c) is data[r * row_stride + c * col_stride].
    template <class T>
    Table(T *data, size_t rows, size_t cols, ptrdiff_t row_stride, ptrdiff_t col_stride)
        : Table(data, rows, cols) {
        raw_.row_stride = row_stride;
        raw_.col_stride = col_stride;
    }
    // All of a vector or an array, row after row.
    template <class Container>
    Table(Container &&cells, size_t cols)
        : Table(std::data(cells), whole_rows(std::size(cells), cols), cols) {}
    template <class T, size_t Rows, size_t Cols>
    Table(T (&cells)[Rows][Cols]) : Table(&cells[0][0], Rows, Cols) {}
    // A MutableView serves as a View too.
    template <class Other>
    Table(const Table<Other> &other)
        : raw_{other.get()->data, other.get()->type,       other.get()->memory,    other.rows(),
               other.cols(),      other.get()->row_stride, other.get()->col_stride} {}

    size_t rows() const noexcept { return raw_.rows; }
    size_t cols() const noexcept { return raw_.cols; }
    const Raw *get() const noexcept { return &raw_; }

  private:
    static size_t whole_rows(size_t size, size_t cols) {
        if (cols == 0 || size % cols != 0)
            throw wrong_length("a view", size, "rows of " + std::to_string(cols));
        return size / cols;
    }

    Raw raw_{};
};

template <class Raw> const Raw *get(const std::optional<Table<Raw>> &table) {
    return table ? table->get() : nullptr;
}

} // namespace detail

// Borrows a table with one observation per row, of float, double, uint8_t, int32_t or int64_t. NaN is
// missing.
using View = detail::Table<bspn_matrix>;
// Borrows a table for results.
using MutableView = detail::Table<bspn_matrix_mut>;

struct DeviceOptions : bspn_device_options {
    DeviceOptions() noexcept { bspn_device_options_init(this, sizeof(bspn_device_options)); }
};

struct StructureOptions : bspn_structure_options {
    StructureOptions() noexcept { bspn_structure_options_init(this, sizeof(bspn_structure_options)); }
};

// The numbers of bspn_fit_options, with these members in place of its pointers. What a callback throws is
// thrown again once the library has returned.
struct FitOptions : bspn_fit_options {
    FitOptions() noexcept { bspn_fit_options_init(this, sizeof(bspn_fit_options)); }

    // cppcheck-suppress-begin duplInheritedMember
    // Empty, or one per row.
    std::vector<double> row_weights;
    std::optional<View> validation;
    // Returns true to stop.
    std::function<bool(const Progress &)> progress;
    std::function<void(double *values, size_t len)> allreduce;
    // cppcheck-suppress-end duplInheritedMember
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
    std::string summary() const {
        auto text = detail::results<std::string>(bspn_model_summary, get());
        text.pop_back(); // C's NUL
        return text;
    }

  private:
    template <class Function, class... Arguments>
    static Model make(Function function, Arguments... arguments) {
        return Model(detail::result<bspn_model *>(function, arguments...));
    }
};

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

// Queries, for one thread at a time.
class Evaluator : public detail::Owner<bspn_evaluator, bspn_evaluator_free> {
  public:
    using Owner::Owner;
    explicit Evaluator(const Model &model, const DeviceOptions &device = {})
        : Owner(detail::result<bspn_evaluator *>(bspn_evaluator_new, model.get(), &device)) {}

    std::string device() const { return bspn_evaluator_device(get()); }
    void set_model(const Model &model) { detail::check(bspn_evaluator_set_model(get(), model.get())); }
    void set_out_of_domain(uint32_t policy) {
        detail::check(bspn_evaluator_set_out_of_domain(get(), policy));
    }

    void log_likelihood(const View &data, Span<double> out) {
        detail::check(bspn_log_likelihood(get(), data.get(), out.data(), out.size()));
    }
    std::vector<double> log_likelihood(const View &data) { return per_row(bspn_log_likelihood, data); }
    std::vector<double> log_conditional(const View &query, const View &given) {
        return per_row(bspn_log_conditional, query, given.get());
    }
    std::vector<double> log_interval(const View &lower, const View &upper,
                                     const std::optional<View> &value_weights = {}) {
        return per_row(bspn_log_interval, lower, upper.get(), detail::get(value_weights));
    }
    std::vector<double> log_interval_given(const View &lower, const View &upper, const View &given,
                                           const std::optional<View> &value_weights = {}) {
        return per_row(bspn_log_interval_given, lower, upper.get(), detail::get(value_weights), given.get());
    }
    // Returns the rows' scores, and writes the cells' if there is a view for them.
    std::vector<double> anomaly_scores(const View &data, const std::optional<MutableView> &cells = {}) {
        // C refuses two NULL outputs, and an empty vector's pointer may be NULL.
        std::vector<double> rows(data.rows() == 0 ? 1 : data.rows());
        detail::check(bspn_anomaly_scores(get(), data.get(), rows.data(), rows.size(), detail::get(cells)));
        rows.resize(data.rows());
        return rows;
    }
    std::vector<double> layer_log_values(const View &data, LayerId layer) {
        return detail::results<std::vector<double>>(bspn_layer_log_values, get(), data.get(), layer);
    }
    std::vector<double> layer_log_gradients(const View &data, LayerId layer) {
        return detail::results<std::vector<double>>(bspn_layer_log_gradients, get(), data.get(), layer);
    }

    void posterior(const View &data, uint32_t column, const MutableView &out) {
        detail::check(bspn_posterior(get(), data.get(), column, out.get()));
    }
    void quantiles(const View &data, uint32_t column, Span<const double> levels, const MutableView &out) {
        detail::check(bspn_quantiles(get(), data.get(), column, levels.data(), levels.size(), out.get()));
    }
    void impute(const View &data, const MutableView &out) {
        detail::check(bspn_impute(get(), data.get(), out.get()));
    }
    void moments(const View &data, const MutableView &mean, const std::optional<MutableView> &variance = {}) {
        detail::check(bspn_moments(get(), data.get(), mean.get(), detail::get(variance)));
    }
    void cell_log_conditionals(const View &data, const MutableView &out) {
        detail::check(bspn_cell_log_conditionals(get(), data.get(), out.get()));
    }
    void mpe(const View &data, const MutableView &out) {
        detail::check(bspn_mpe(get(), data.get(), out.get()));
    }
    void sample(const MutableView &out, uint64_t seed, const std::optional<View> &evidence = {},
                uint64_t first_row = 0) {
        detail::check(bspn_sample(get(), detail::get(evidence), seed, first_row, out.get()));
    }

  private:
    template <class Function, class... Arguments>
    std::vector<double> per_row(Function query, const View &data, Arguments... arguments) {
        std::vector<double> out(data.rows());
        detail::check(query(get(), data.get(), arguments..., out.data(), out.size()));
        return out;
    }
};

namespace detail {

// Shows FitOptions to C, which no exception may cross. C keeps its address.
class Bridge {
  public:
    explicit Bridge(const FitOptions &options) : options_(options), raw_(options) {
        raw_.row_weights = options.row_weights.empty() ? nullptr : options.row_weights.data();
        raw_.validation = detail::get(options.validation);
        raw_.progress = options.progress ? report : nullptr;
        raw_.allreduce = options.allreduce ? sum : nullptr;
        raw_.user = this;
    }
    Bridge(const Bridge &) = delete;
    Bridge &operator=(const Bridge &) = delete;

    const bspn_fit_options *get() const noexcept { return &raw_; }

    // An exception comes first, since it is the cause of any error.
    void check(bspn_error *error) {
        OwnedError owner(error);
        if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
        detail::check(owner.release());
    }

    // Trains by a function of (data, options, out).
    template <class Function> Model train(const View &data, Function function) {
        const size_t weights = options_.row_weights.size();
        const bool fits = weights == 0 || weights == data.rows();
        bspn_model *raw = nullptr;
        // Other workers are waiting, so C must refuse the call too.
        OwnedError error(function(fits ? data.get() : nullptr, get(), &raw));
        Model model(raw);
        if (!fits) throw wrong_length("row_weights", weights, std::to_string(data.rows()));
        check(error.release());
        return model;
    }

  private:
    static int report(const Progress *progress, void *user) noexcept {
        auto &self = *static_cast<Bridge *>(user);
        return self.thrown_ || self.guard([&] { return self.options_.progress(*progress); });
    }
    // It goes on after the progress callback has thrown, since that is how the other workers hear of it.
    static int sum(double *values, size_t len, void *user) noexcept {
        auto &self = *static_cast<Bridge *>(user);
        return self.guard([&] {
            self.options_.allreduce(values, len);
            return false;
        });
    }
    template <class Function> bool guard(Function callback) noexcept {
        try {
            return callback();
        } catch (...) {
            if (!thrown_) thrown_ = std::current_exception();
            return true;
        }
    }

    const FitOptions &options_;
    bspn_fit_options raw_;
    std::exception_ptr thrown_;
};

} // namespace detail

// Trains, and returns a new model.
[[nodiscard]] inline Model fit(const Model &model, const View &data, const FitOptions &options = {},
                               const DeviceOptions &device = {}) {
    return detail::Bridge(options).train(data, [&](auto rows, auto raw_options, auto out) {
        return bspn_fit(model.get(), rows, raw_options, &device, out);
    });
}

// Chooses a structure and its size, and trains it.
[[nodiscard]] inline Model learn(Span<const Variable> variables, const View &data,
                                 const StructureOptions &hints = {}, const FitOptions &options = {},
                                 const DeviceOptions &device = {}) {
    return detail::Bridge(options).train(data, [&](auto rows, auto raw_options, auto out) {
        return bspn_learn(variables.data(), variables.size(), rows, &hints, raw_options, &device, out);
    });
}

inline std::vector<Variable> infer_variables(const View &data) {
    std::vector<Variable> out(data.cols());
    detail::check(bspn_infer_variables(data.get(), out.data(), out.size()));
    return out;
}

// EM one step at a time: any number of accumulates, then one update. It keeps a copy of the options.
class Trainer : public detail::Owner<bspn_trainer, bspn_trainer_free> {
  public:
    explicit Trainer(const Model &model, const std::optional<View> &sample = {},
                     const FitOptions &options = {}, const DeviceOptions &device = {})
        : Owner(nullptr), kept_(std::make_unique<Kept>(options)) {
        bspn_trainer *raw = nullptr;
        bspn_error *error =
            bspn_trainer_new(model.get(), detail::get(sample), kept_->bridge.get(), &device, &raw);
        Owner::operator=(Owner(raw));
        kept_->bridge.check(error);
    }

    // Returns the rows' mean log-likelihood. `row_weights` is empty, or has one element per row.
    double accumulate(const View &data, Span<const double> row_weights = {}) {
        const size_t weights = row_weights.size();
        if (weights != 0 && weights != data.rows())
            throw detail::wrong_length("row_weights", weights, std::to_string(data.rows()));
        return detail::result<double>(bspn_trainer_accumulate, get(), data.get(),
                                      weights ? row_weights.data() : nullptr);
    }
    void update(double step_size) {
        bspn_error *error = bspn_trainer_update(get(), step_size);
        kept_ ? kept_->bridge.check(error) : detail::check(error);
    }
    Model model() const { return Model(detail::result<bspn_model *>(bspn_trainer_model, get())); }

  private:
    struct Kept {
        explicit Kept(const FitOptions &given) : options(given), bridge(options) {}
        FitOptions options;
        detail::Bridge bridge;
    };
    // The handle would outlive its callback.
    using Owner::release;

    std::unique_ptr<Kept> kept_;
};

// out[i] = log(exp(a[i]) exp(b[i])) for i < batch, where a[i] is m x k and b[i] is k x n.
inline void log_matmul(Span<const float> a, Span<const float> b, Span<float> out, size_t batch, size_t m,
                       size_t k, size_t n, uint32_t transpose = 0, size_t threads = 0) {
    const auto require = [batch](const char *name, size_t length, size_t rows, size_t cols) {
        // In floating point, which cannot wrap around.
        if (static_cast<double>(length) ==
            static_cast<double>(batch) * static_cast<double>(rows) * static_cast<double>(cols))
            return;
        throw detail::wrong_length(name, length,
                                   std::to_string(batch) + " x " + std::to_string(rows) + " x " +
                                       std::to_string(cols));
    };
    require("a", a.size(), m, k);
    require("b", b.size(), k, n);
    require("out", out.size(), m, n);
    detail::check(bspn_log_matmul(a.data(), b.data(), out.data(), batch, m, k, n, transpose, threads));
}

} // namespace blockspn
