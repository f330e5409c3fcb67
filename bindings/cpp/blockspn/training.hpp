// Training, in one call or step by step.
#pragma once

#include "model.hpp"
#include "table.hpp"

#include <exception>
#include <functional>

namespace blockspn {

using Progress = bspn_progress;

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

// The same, for a table with names. The model keeps a schema of its own.
[[nodiscard]] inline Model learn(const Table &table, const StructureOptions &hints = {},
                                 const FitOptions &options = {}, const DeviceOptions &device = {}) {
    return detail::Bridge(options).train(table.cells(), [&](auto rows, auto raw_options, auto out) {
        return bspn_learn_table(rows ? table.get() : nullptr, &hints, raw_options, &device, out);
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

} // namespace blockspn
