# CSV files.

const DATE_ORDERS = (day_first = 1, month_first = 2)

"""
    read_csv(path, [schema::Schema]; options...) -> Table

Reads a CSV file, whose separator, encoding, header and kinds of columns the file itself shows. Where it does
not, the error names the option that settles it. With a `schema`, the table has that schema's columns.

| Option | Meaning |
|:--|:--|
| `separator` | An ASCII character |
| `decimal` | `'.'` or `','` |
| `header` | Whether the first line, below any title, holds names |
| `date_order` | `:day_first` or `:month_first` |
| `missing` | The only text, besides none, that means missing; by default `NA`, `?` and the like |
| `labels` | The names of columns to read as labels, whatever they hold |
"""
function read_csv(
    path::AbstractString, schema::Union{Schema,Nothing} = nothing;
    separator::Union{AbstractChar,Nothing} = nothing, decimal::Union{AbstractChar,Nothing} = nothing,
    header::Union{Bool,Nothing} = nothing, date_order::Union{Symbol,Nothing} = nothing,
    missing::Union{AbstractString,Nothing} = nothing, labels::AbstractVector = Symbol[],
)::Table
    options = defaults(C.bspn_csv_options, C.bspn_csv_options_init)
    options.separator, options.decimal = something(separator, '\0'), something(decimal, '\0')
    isnothing(header) || (options.header = header ? 1 : 2)
    isnothing(date_order) || (options.date_order = code_of(DATE_ORDERS, date_order, :date_order))
    word = isnothing(missing) ? nothing : String(missing)
    # Symbols are never freed.
    names = Cstring[c_text(Symbol(name)) for name in labels]
    GC.@preserve word names begin
        options.missing, options.labels, options.num_labels = c_text(word), pointer(names), length(names)
        target = something(schema, C_NULL)
        # The messages already count a file's lines and columns from 1.
        return new_table(out -> C.bspn_table_read_csv(path, target, options, out), identity)
    end
end

"""
    write_csv(path, table)

Writes a CSV file in UTF-8, with commas and a header. The path gets all of it or stays as it was. Text that a
spreadsheet would run as a formula gets an apostrophe before it, which [`read_csv`](@ref) removes.
"""
write_csv(path::AbstractString, @nospecialize(table))::Nothing =
    check(C.bspn_table_write_csv(handle_of(Table(table)), path), in_table_terms)
