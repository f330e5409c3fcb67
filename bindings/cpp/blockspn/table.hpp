// Tables with names, from and to CSV files and Arrow.
#pragma once

#include "schema.hpp"
#include "views.hpp"

#include <optional>

namespace blockspn {

// The numbers of bspn_csv_options, with these members in place of its pointers.
struct CsvOptions : bspn_csv_options {
    CsvOptions() noexcept { bspn_csv_options_init(this, sizeof(bspn_csv_options)); }

    // cppcheck-suppress-begin duplInheritedMember
    std::optional<std::string> missing;
    std::vector<std::string> labels;
    // cppcheck-suppress-end duplInheritedMember
};

// Immutable. It does not convert to a View, because its codes need not be a model's.
class Table : public detail::Owner<bspn_table, bspn_table_free> {
  public:
    using Owner::Owner;
    // Copies the cells.
    Table(const Schema &columns, const View &given)
        : Table(make(bspn_table_new, columns.get(), given.get())) {}

    static Table read_csv(const std::string &path, const CsvOptions &options = {}) {
        return read(path, nullptr, options);
    }
    static Table read_csv(const std::string &path, const Schema &columns, const CsvOptions &options = {}) {
        return read(path, columns.get(), options);
    }
    // It releases the stream, also when it throws.
    static Table from_arrow(ArrowArrayStream *stream, const std::optional<Schema> &columns = {}) {
        return make(bspn_table_from_arrow, stream, columns ? columns->get() : nullptr);
    }
    void write_csv(const std::string &path) const {
        detail::check(bspn_table_write_csv(get(), detail::c_path(path)));
    }
    void to_arrow(ArrowArrayStream *out) const { detail::check(bspn_table_to_arrow(get(), out)); }

    [[nodiscard]] Table conform(const Schema &columns) const {
        return make(bspn_table_conform, get(), columns.get());
    }
    [[nodiscard]] Table fill(const Table &fills) const { return make(bspn_table_fill, get(), fills.get()); }
    [[nodiscard]] Table flag_gaps() const { return make(bspn_table_flag_gaps, get()); }
    // `kinds` is empty, or has one element per name.
    [[nodiscard]] Table select(Span<const std::string> names, Span<const uint32_t> kinds = {}) const {
        if (kinds.size() != 0 && kinds.size() != names.size())
            throw detail::wrong_length("kinds", kinds.size(), std::to_string(names.size()));
        return make(bspn_table_select, get(), detail::c_strings("a name", names).data(),
                    kinds.size() ? kinds.data() : nullptr, names.size());
    }

    Schema schema() const { return Schema(bspn_table_schema(get())); }
    size_t rows() const noexcept { return bspn_table_cells(get()).rows; }
    // Doubles, row after row, which last as long as the table.
    View cells() const { return {first_cell(), rows(), bspn_table_cells(get()).cols}; }
    // A cell as its number or code, which is NaN if it is missing.
    double cell(size_t row, const std::string &name) const {
        const uint32_t column = find(name);
        if (row >= rows()) throw Error(BSPN_ERROR_ARGUMENT, "row " + std::to_string(row) + " does not exist");
        return first_cell()[row * cells().cols() + column];
    }
    // A cell as text, which is empty if it is missing.
    std::string text(size_t row, const std::string &name) const {
        return detail::text_result(bspn_schema_decode, bspn_table_schema(get()), find(name), cell(row, name));
    }

  private:
    template <class Function, class... Arguments>
    static Table make(Function function, Arguments... arguments) {
        return Table(detail::result<bspn_table *>(function, arguments...));
    }
    static Table read(const std::string &path, const bspn_schema *columns, const CsvOptions &options) {
        const auto labels = detail::c_strings("a name", options.labels);
        bspn_csv_options raw = options;
        raw.missing = options.missing ? detail::c_string("missing", *options.missing) : nullptr;
        raw.labels = labels.data();
        raw.num_labels = labels.size();
        return make(bspn_table_read_csv, detail::c_path(path), columns, &raw);
    }
    const double *first_cell() const noexcept {
        return static_cast<const double *>(bspn_table_cells(get()).data);
    }
    uint32_t find(const std::string &name) const {
        return detail::result<uint32_t>(bspn_schema_find, bspn_table_schema(get()),
                                        detail::c_string("name", name));
    }
};

} // namespace blockspn
