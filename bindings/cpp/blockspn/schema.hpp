// The names, kinds and labels of columns.
#pragma once

#include "calls.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace blockspn {

struct Column {
    std::string name;
    // One of BSPN_COLUMN_*.
    uint32_t kind = BSPN_COLUMN_NUMBER;
    std::vector<std::string> labels = {};
    // Of a timestamp, or empty.
    std::string time_zone = {};
};

// Immutable. Copies share it, and it may outlive the table or model that it came from.
class Schema {
  public:
    explicit Schema(const std::vector<Column> &columns) {
        std::vector<std::vector<const char *>> labels(columns.size());
        std::vector<bspn_column> raw;
        for (const Column &column : columns) {
            const auto &own = labels[raw.size()] = detail::c_strings("a label", column.labels);
            const char *zone = detail::c_string("time_zone", column.time_zone);
            raw.push_back({detail::c_string("name", column.name), column.kind,
                           static_cast<uint32_t>(own.size()), own.data(), *zone ? zone : nullptr});
        }
        raw_.reset(detail::result<bspn_schema *>(bspn_schema_new, raw.data(), raw.size()), bspn_schema_free);
    }
    // Shares a schema that C lends. C has no call for that, but a table without rows keeps one.
    explicit Schema(const bspn_schema *lent) {
        const bspn_matrix none = bspn_row_major(nullptr, BSPN_F64, 0, bspn_schema_num_columns(lent));
        const std::shared_ptr<bspn_table> keeper(detail::result<bspn_table *>(bspn_table_new, lent, &none),
                                                 bspn_table_free);
        raw_ = {keeper, bspn_table_schema(keeper.get())};
    }

    const bspn_schema *get() const noexcept { return raw_.get(); }
    size_t size() const noexcept { return bspn_schema_num_columns(get()); }
    Column column(uint32_t place) const {
        const auto raw = detail::result<bspn_column>(bspn_schema_column, get(), place);
        return {raw.name, raw.kind, std::vector<std::string>(raw.labels, raw.labels + raw.num_labels),
                raw.time_zone ? raw.time_zone : ""};
    }
    uint32_t find(const std::string &name) const {
        return detail::result<uint32_t>(bspn_schema_find, get(), detail::c_string("name", name));
    }
    double encode(uint32_t place, std::string_view text) const {
        return detail::result<double>(bspn_schema_encode, get(), place, text.data(), text.size());
    }
    std::string decode(uint32_t place, double cell) const {
        return detail::text_result(bspn_schema_decode, get(), place, cell);
    }

  private:
    std::shared_ptr<const bspn_schema> raw_;
};

namespace detail {

// Whether every cell means the same under both schemas.
inline bool code_alike(const bspn_schema *first, const bspn_schema *second) {
    const auto same = [](const char *a, const char *b) { return std::strcmp(a, b) == 0; };
    bool is_alike = bspn_schema_num_columns(first) == bspn_schema_num_columns(second);
    for (uint32_t place = 0; is_alike && place < bspn_schema_num_columns(first); place++) {
        const auto a = result<bspn_column>(bspn_schema_column, first, place);
        const auto b = result<bspn_column>(bspn_schema_column, second, place);
        is_alike = same(a.name, b.name) && a.kind == b.kind &&
                   (a.kind != BSPN_COLUMN_LABEL ||
                    std::equal(a.labels, a.labels + a.num_labels, b.labels, b.labels + b.num_labels, same));
    }
    return is_alike;
}

} // namespace detail

} // namespace blockspn
