#include "split.h"
#include "flags.h"
#include "support.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_HOLDS_CELLS = 2 };

static bool is_numeric(bspn_column column) {
    if (column.kind != BSPN_COLUMN_LABEL)
        return column.kind == BSPN_COLUMN_NUMBER || column.kind == BSPN_COLUMN_BOOLEAN;
    // The reader keeps numbers such as 007 as labels.
    for (uint32_t i = 0; i < column.num_labels; i++)
        if (column.labels[i][strspn(column.labels[i], "+-.0123456789")] != '\0') return false;
    return true;
}

// NULL unless the file reads as numbers alone.
static bspn_table *read_numbers(const char *path, const bspn_schema *schema,
                                const bspn_csv_options *options) {
    bspn_table *table;
    bspn_error_free(bspn_table_read_csv(path, schema, options, &table));
    for (size_t place = 0; table && place < bspn_table_cells(table).cols; place++) {
        if (is_numeric(column_of(bspn_table_schema(table), place))) continue;
        bspn_table_free(table);
        table = NULL;
    }
    return table;
}

// Benchmarks come as bare numbers, so here 1,5 is two cells and a first line of 0,1,2 is a row.
static bspn_table *read_table(const char *path, const bspn_schema *schema, bspn_csv_options options) {
    bspn_table *table;
    bspn_error *error = bspn_table_read_csv(path, schema, &options, &table);
    if (!table && options.separator == 0) options.separator = ',';
    if (!table) table = read_numbers(path, schema, &options);
    if (!table && options.header == 0) options.header = HEADER_HOLDS_CELLS;
    if (!table) table = read_numbers(path, schema, &options);
    if (!table) check_reading(error);
    bspn_error_free(error);
    return table;
}

// The reader makes up names where a file has none.
static bool has_header(const bspn_table *table) {
    const bspn_schema *schema = bspn_table_schema(table);
    size_t last = bspn_schema_num_columns(schema) - 1;
    return strcmp(column_of(schema, 0).name, "column_1") != 0 ||
           strncmp(column_of(schema, last).name, "column_", 7) != 0;
}

// Replaces a table by one with the names of another's columns, place by place.
static void rename_like(bspn_table **table, const bspn_table *other) {
    bspn_matrix cells = bspn_table_cells(*table);
    if (cells.cols != bspn_table_cells(other).cols) fail("the two files have different numbers of columns");
    bspn_column *columns = allocate(cells.cols, sizeof *columns);
    for (size_t place = 0; place < cells.cols; place++) {
        columns[place] = column_of(bspn_table_schema(*table), place);
        columns[place].name = column_of(bspn_table_schema(other), place).name;
    }
    bspn_schema *schema;
    bspn_table *renamed;
    check(bspn_schema_new(columns, cells.cols, &schema));
    check(bspn_table_new(schema, &cells, &renamed));
    bspn_schema_free(schema);
    free(columns);
    bspn_table_free(*table);
    *table = renamed;
}

// Replaces a table by one whose empty columns are labels, so that its schema takes whatever another file has
// there.
static void label_empty_columns(bspn_table **table) {
    bspn_matrix matrix = bspn_table_cells(*table);
    const double *cells = matrix.data;
    const char **names = allocate(matrix.cols, sizeof *names);
    uint32_t *kinds = allocate(matrix.cols, sizeof *kinds);
    for (size_t place = 0; place < matrix.cols; place++) {
        bspn_column column = column_of(bspn_table_schema(*table), place);
        size_t row = 0;
        while (row < matrix.rows && isnan(cells[row * matrix.cols + place])) row++;
        names[place] = column.name;
        kinds[place] = row == matrix.rows ? BSPN_COLUMN_LABEL : column.kind;
    }
    bspn_table *labelled;
    check(bspn_table_select(*table, names, kinds, matrix.cols, &labelled));
    free(kinds);
    free(names);
    bspn_table_free(*table);
    *table = labelled;
}

split read_split(const char *train_path, const char *test_path, const bspn_csv_options *options) {
    split rows = {read_table(train_path, NULL, *options), NULL};
    if (bspn_table_cells(rows.train).rows == 0) fail("the training file has no rows");
    if (has_header(rows.train)) {
        label_empty_columns(&rows.train);
        rows.test = read_table(test_path, bspn_table_schema(rows.train), *options);
    } else {
        rows.test = read_table(test_path, NULL, *options);
        rename_like(&rows.test, rows.train);
    }
    if (bspn_table_cells(rows.test).rows == 0) fail("the test file has no rows");
    return rows;
}

static double uniform(void) {
    return (rand() + 0.5) / (RAND_MAX + 1.0);
}

static bspn_table *generate(size_t rows) {
    enum { COLUMNS = 12, REAL_COLUMNS = 4 };
    static const char *const NAMES[COLUMNS] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};
    bspn_column columns[COLUMNS];
    for (size_t place = 0; place < COLUMNS; place++)
        columns[place] = (bspn_column){
            .name = NAMES[place], .kind = place < REAL_COLUMNS ? BSPN_COLUMN_NUMBER : BSPN_COLUMN_BOOLEAN};

    double *cells = allocate(rows * COLUMNS, sizeof *cells);
    for (size_t row = 0; row < rows; row++) {
        int group = (int)(4 * uniform());
        for (size_t place = 0; place < COLUMNS; place++) {
            int is_high = group >> (place % 2) & 1;
            double radius = sqrt(-2 * log(uniform())), noise = radius * cos(acos(-1) * uniform());
            double value = place < REAL_COLUMNS ? 4 * is_high + noise : uniform() < (is_high ? 0.9 : 0.1);
            cells[row * COLUMNS + place] = uniform() < 0.05 ? NAN : value;
        }
    }
    bspn_matrix matrix = bspn_row_major(cells, BSPN_F64, rows, COLUMNS);
    bspn_schema *schema;
    bspn_table *table;
    check(bspn_schema_new(columns, COLUMNS, &schema));
    check(bspn_table_new(schema, &matrix, &table));
    bspn_schema_free(schema);
    free(cells);
    return table;
}

split generate_split(void) {
    bspn_table *train = generate(10000);
    return (split){train, generate(2000)};
}
