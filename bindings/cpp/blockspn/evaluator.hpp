// Queries.
#pragma once

#include "fields.hpp"
#include "model.hpp"
#include "table.hpp"

#include <algorithm>
#include <cmath>

namespace blockspn {

// An odd row of a table, and the cell that is most to blame.
struct Anomaly {
    size_t row;
    double score;
    // The column's name, which may be a gap flag's, and the cell as text.
    std::string column, cell;
};

// Queries, for one thread at a time.
class Evaluator : public detail::Owner<bspn_evaluator, bspn_evaluator_free> {
  public:
    using Owner::Owner;
    explicit Evaluator(const Model &model, const DeviceOptions &device = {})
        : Owner(detail::result<bspn_evaluator *>(bspn_evaluator_new, model.get(), &device)),
          model_(model.clone()) {}

    std::string device() const { return bspn_evaluator_device(get()); }
    void set_model(const Model &model) {
        Model kept = model.clone();
        detail::check(bspn_evaluator_set_model(get(), model.get()));
        model_ = std::move(kept);
        agreed_.reset();
    }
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

    // The queries below go by the names and labels of the model's schema.

    std::vector<double> log_likelihood(const Table &table) {
        return log_likelihood(table.conform(schema()).cells());
    }
    // After the first call, it allocates nothing.
    double log_likelihood(const Record &record) {
        require_own(record.schema());
        double out = 0;
        log_likelihood(record.cells(), {&out, 1});
        return out;
    }
    // The share of rows that meet the conditions.
    double probability(const Where &where) {
        require_own(where.schema());
        return std::exp(log_interval(where.lower(), where.upper())[0]);
    }
    // The table with its gaps filled, and every other cell as it was.
    [[nodiscard]] Table impute(const Table &table) {
        const Schema own = schema();
        std::vector<double> cells(table.rows() * own.size());
        impute(table.conform(own).cells(), {cells, own.size()});
        return table.fill(Table(own, {cells, own.size()}));
    }
    // Up to `count` rows, the oddest first. A row without an observed cell is never among them.
    std::vector<Anomaly> oddest(const Table &table, size_t count) {
        const Schema own = schema();
        const Table rows = table.conform(own);
        std::vector<double> cells(rows.rows() * own.size());
        const std::vector<double> scores = anomaly_scores(rows.cells(), MutableView(cells, own.size()));
        std::vector<Anomaly> out;
        for (const size_t row : highest(scores, scores.size())) {
            if (out.size() == count) break;
            for (const size_t place : highest({&cells[row * own.size()], own.size()}, 1)) {
                const Column column = own.column(static_cast<uint32_t>(place));
                // The caller's table has the labels that the model pools, but may lack the flags.
                const Table &source = column.kind == BSPN_COLUMN_GAP_FLAG ? rows : table;
                out.push_back({row, scores[row], column.name, source.text(row, column.name)});
            }
        }
        return out;
    }
    Table sample(size_t rows, uint64_t seed) {
        const Schema own = schema();
        std::vector<double> cells;
        if (rows > cells.max_size() / own.size()) throw Error(BSPN_ERROR_MEMORY, "too many rows to hold");
        cells.resize(rows * own.size());
        sample({cells, own.size()}, seed);
        return Table(own, {cells, own.size()});
    }

  private:
    Schema schema() const {
        if (!model_) throw Error(BSPN_ERROR_ARGUMENT, "an adopted evaluator knows no names until set_model");
        return model_->schema();
    }
    // Cells that were coded for another model's labels would be scored wrongly, without any sign.
    void require_own(const Schema &other) {
        if (agreed_ && agreed_->get() == other.get()) return;
        if (!model_ || !detail::code_alike(bspn_model_schema(model_->get()), other.get())) {
            (void)schema(); // It names the cause if there is none.
            throw Error(BSPN_ERROR_ARGUMENT, "the fields were made for a schema that is not the model's");
        }
        agreed_ = other;
    }
    // The places of up to `count` scores that are not NaN, the highest first.
    static std::vector<size_t> highest(Span<const double> scores, size_t count) {
        const double *score = scores.data();
        std::vector<size_t> places;
        for (size_t place = 0; place < scores.size(); place++)
            if (!std::isnan(score[place])) places.push_back(place);
        std::stable_sort(places.begin(), places.end(),
                         [&](size_t a, size_t b) { return score[a] > score[b]; });
        places.resize(std::min(count, places.size()));
        return places;
    }
    template <class Function, class... Arguments>
    std::vector<double> per_row(Function query, const View &data, Arguments... arguments) {
        std::vector<double> out(data.rows());
        detail::check(query(get(), data.get(), arguments..., out.data(), out.size()));
        return out;
    }

    // C cannot tell an evaluator's model.
    std::optional<Model> model_;
    // The latest schema that was found to be the model's, so that a record's is compared only once.
    std::optional<Schema> agreed_;
};

} // namespace blockspn
