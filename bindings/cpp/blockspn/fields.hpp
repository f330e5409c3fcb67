// One row, set by the names of its fields: a record to score, or conditions to count.
#pragma once

#include "schema.hpp"
#include "views.hpp"

#include <charconv>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

namespace blockspn {

namespace detail {

constexpr double NO_CELL = std::numeric_limits<double>::quiet_NaN();

// Turns names into places and values into cells, without allocating.
class Fields {
  public:
    const Schema &schema() const noexcept { return schema_; }
    // A model's schema lacks the columns that it left out, such as ids.
    bool has(std::string_view name) const { return fields_.count(name) != 0; }

  protected:
    struct Field {
        uint32_t place, kind;
        // The place of its gap flag.
        std::optional<uint32_t> flag;
    };

    explicit Fields(Schema given) : schema_(std::move(given)) {
        std::vector<std::pair<std::string_view, uint32_t>> flags;
        for (uint32_t place = 0; place < schema_.size(); place++) {
            const auto column = result<bspn_column>(bspn_schema_column, schema_.get(), place);
            const std::string_view name = column.name;
            if (column.kind == BSPN_COLUMN_GAP_FLAG) {
                flags.emplace_back(name.substr(0, name.rfind(" IS NULL")), place);
            } else {
                fields_[name] = {place, column.kind, {}};
            }
        }
        for (const auto &[name, place] : flags) fields_.at(name).flag = place;
    }

    const Field &field(std::string_view name) const {
        if (const auto found = fields_.find(name); found != fields_.end()) return found->second;
        // The library knows why a name is absent, and which spellings of one are the same.
        const auto found = fields_.find(schema_.column(schema_.find(std::string(name))).name);
        if (found == fields_.end()) throw refusal(name, "is a gap flag, which follows its column");
        return found->second;
    }
    double encode(const Field &own, std::string_view text) const { return schema_.encode(own.place, text); }
    // Where labels are numbers, as postcodes and classes are, a number means the label and not its code.
    double encode(const Field &own, double number) const {
        if (own.kind != BSPN_COLUMN_LABEL || std::isnan(number)) return number;
        if (number != std::trunc(number) || std::abs(number) > 0x1p53)
            throw refusal(schema_.column(own.place).name, "holds labels, so give this one as text");
        char digits[20];
        const char *end = std::to_chars(digits, std::end(digits), static_cast<int64_t>(number)).ptr;
        return encode(own, std::string_view(digits, static_cast<size_t>(end - digits)));
    }
    static Error refusal(std::string_view name, const char *cause) {
        return {BSPN_ERROR_ARGUMENT, "column \"" + std::string(name) + "\" " + cause};
    }

    Schema schema_;
    // The keys point into the schema.
    std::unordered_map<std::string_view, Field> fields_;
};

} // namespace detail

// A row in a schema's codes, for a service that scores one at a time. Only making or copying it allocates.
class Record : public detail::Fields {
  public:
    explicit Record(Schema given) : Fields(std::move(given)), cells_(schema_.size()) { clear(); }

    // The value is text, as for Schema::encode, or a number. Empty text and NaN are missing.
    template <class Value> Record &set(std::string_view name, const Value &value) {
        const Field &own = field(name);
        store(own, encode(own, value));
        return *this;
    }
    // Makes every field missing, as in a new record.
    Record &clear() noexcept {
        for (const auto &named : fields_) store(named.second, detail::NO_CELL);
        return *this;
    }
    // One row, which lasts as long as the record.
    View cells() const { return {cells_.data(), 1, cells_.size()}; }

  private:
    void store(const Field &own, double cell) noexcept {
        cells_[own.place] = cell;
        if (own.flag) cells_[*own.flag] = std::isnan(cell);
    }

    std::vector<double> cells_;
};

// Conditions that must all hold. Values are as for Record::set, and a gap meets none of them, as in SQL.
class Where : public detail::Fields {
  public:
    explicit Where(Schema given)
        : Fields(std::move(given)), lower_(schema_.size(), detail::NO_CELL), upper_(lower_) {}

    template <class Value> Where &equals(std::string_view name, const Value &value) {
        const double cell = bound(name, value);
        return narrow(field(name).place, cell, cell);
    }
    template <class Value> Where &at_least(std::string_view name, const Value &value) {
        return narrow(ordered(name), bound(name, value), detail::NO_CELL);
    }
    template <class Value> Where &at_most(std::string_view name, const Value &value) {
        return narrow(ordered(name), detail::NO_CELL, bound(name, value));
    }
    Where &is_null(std::string_view name) { return narrow(flag(name), 1, 1); }
    Where &is_not_null(std::string_view name) { return narrow(flag(name), 0, 0); }

    // One row each, for Evaluator::log_interval and its like.
    View lower() const { return {lower_.data(), 1, lower_.size()}; }
    View upper() const { return {upper_.data(), 1, upper_.size()}; }

  private:
    // NaN would leave the range open, and so select every row.
    template <class Value> double bound(std::string_view name, const Value &value) const {
        const double cell = encode(field(name), value);
        if (std::isnan(cell)) throw refusal(name, "is compared with a missing value; ask is_null");
        return cell;
    }
    uint32_t ordered(std::string_view name) const {
        if (field(name).kind == BSPN_COLUMN_LABEL) throw refusal(name, "holds labels, which have no order");
        return field(name).place;
    }
    uint32_t flag(std::string_view name) const {
        if (const auto place = field(name).flag) return *place;
        throw refusal(name, "has no gap flag, which flag_gaps gives to a column with gaps");
    }
    Where &narrow(uint32_t place, double least, double most) noexcept {
        lower_[place] = std::fmax(lower_[place], least);
        upper_[place] = std::fmin(upper_[place], most);
        return *this;
    }

    std::vector<double> lower_, upper_;
};

} // namespace blockspn
