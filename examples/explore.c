// From any CSV file to a saved model, filled gaps, the oddest rows, counts and synthetic rows. examples/run
// builds this program and calls it as: explore EMPTY_FOLDER [FLAG...] FILE
#include "flags.h"
#include "learn.h"
#include "print.h"
#include "support.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_COLUMNS = 40, SHOWN_FILLS = 5, SHOWN_ODD_ROWS = 5, SHOWN_SAMPLES = 3, CELL_WIDTH = 21 };

typedef struct {
    // Every column and label that the file has.
    const bspn_table *file;
    // The model's columns: no ids or free text, rare labels pooled, and gap flags at the end.
    const bspn_schema *schema;
    // How many of those are not flags.
    size_t columns;
    // The file's rows in those columns, as queries take them.
    bspn_matrix rows;
    bspn_evaluator *evaluator;
    const char *folder;
} study;

static double cell_at(bspn_matrix cells, size_t row, size_t place) {
    return ((const double *)cells.data)[row * cells.cols + place];
}

static size_t count_gaps(bspn_matrix cells, size_t place) {
    size_t gaps = 0;
    for (size_t row = 0; row < cells.rows; row++) gaps += isnan(cell_at(cells, row, place)) != 0;
    return gaps;
}

// Whether the schema has the column, and if so where.
static bool locate(const bspn_schema *schema, const char *name, uint32_t *place) {
    bspn_error *absent = bspn_schema_find(schema, name, place);
    bool is_found = !absent;
    bspn_error_free(absent);
    return is_found;
}

// The caller frees the result.
static char *path_of(const study *s, const char *name) {
    char *path = allocate(strlen(s->folder) + strlen(name) + 2, 1);
    sprintf(path, "%s/%s", s->folder, name);
    return path;
}

static void write_table(const study *s, const bspn_table *table, const char *name) {
    char *path = path_of(s, name);
    check(bspn_table_write_csv(table, path));
    printf("  wrote %s\n", path);
    free(path);
}

static void print_rest(size_t columns) {
    if (columns > SHOWN_COLUMNS) printf("  and %zu more columns\n", columns - SHOWN_COLUMNS);
}

static void show_columns(const study *s) {
    static const char *const KINDS[] = {"number", "label", "boolean", "date", "timestamp", "gap flag"};
    const bspn_schema *own = bspn_table_schema(s->file);
    bspn_matrix cells = bspn_table_cells(s->file);
    int width = width_of_names(own);
    printf("\nColumns\n");
    for (size_t place = 0; place < cells.cols && place < SHOWN_COLUMNS; place++) {
        bspn_column column = column_of(own, place);
        size_t gaps = count_gaps(cells, place);
        uint32_t in_model;
        printf("  ");
        print_text(column.name, width);
        if (column.kind == BSPN_COLUMN_LABEL) {
            printf("  %u label%s", (unsigned)column.num_labels, column.num_labels == 1 ? "" : "s");
        } else {
            printf("  %s", KINDS[column.kind]);
        }
        if (gaps > 0) printf(", %zu gap%s", gaps, gaps == 1 ? "" : "s");
        if (!locate(s->schema, column.name, &in_model)) {
            printf(", left out as %s", gaps == cells.rows ? "empty" : "ids or free text");
        } else if (column_of(s->schema, in_model).num_labels < column.num_labels) {
            printf(", %u pooled as (other)",
                   (unsigned)(column.num_labels - column_of(s->schema, in_model).num_labels));
        }
        printf("\n");
    }
    print_rest(cells.cols);
}

static void fill_gaps(const study *s) {
    size_t gaps = 0;
    for (size_t place = 0; place < s->rows.cols; place++) gaps += count_gaps(s->rows, place);
    printf("\nGaps filled: %zu\n", gaps);
    if (gaps == 0) return;

    double *cells = allocate(s->rows.rows * s->rows.cols, sizeof *cells);
    bspn_matrix_mut out = bspn_row_major_mut(cells, BSPN_F64, s->rows.rows, s->rows.cols);
    bspn_matrix guesses = bspn_row_major(cells, BSPN_F64, s->rows.rows, s->rows.cols);
    check(bspn_impute(s->evaluator, &s->rows, &out));
    // Each column's first gap.
    for (size_t place = 0, shown = 0; place < s->rows.cols && shown < SHOWN_FILLS; place++) {
        size_t row = 0;
        while (row < s->rows.rows && !isnan(cell_at(s->rows, row, place))) row++;
        if (row == s->rows.rows) continue;
        printf("  row %-6zu  ", row + 1);
        print_text(column_of(s->schema, place).name, 0);
        printf(" = ");
        print_cell(s->schema, place, cell_at(guesses, row, place), 0);
        printf("\n");
        shown++;
    }

    // Only the gaps come from the model, so that ids and rare labels survive.
    bspn_table *fills, *filled;
    check(bspn_table_new(s->schema, &guesses, &fills));
    check(bspn_table_fill(s->file, fills, &filled));
    write_table(s, filled, "filled.csv");
    bspn_table_free(filled);
    bspn_table_free(fills);
    free(cells);
}

// What the model would fill in if one cell of the row were missing.
static double expected_cell(const study *s, const double *row, size_t place) {
    double *cells = memcpy(allocate(s->rows.cols, sizeof *cells), row, s->rows.cols * sizeof *cells);
    cells[place] = NAN;
    bspn_matrix given = bspn_row_major(cells, BSPN_F64, 1, s->rows.cols);
    bspn_matrix_mut itself = bspn_row_major_mut(cells, BSPN_F64, 1, s->rows.cols);
    check(bspn_impute(s->evaluator, &given, &itself));
    double expected = cells[place];
    free(cells);
    return expected;
}

// The cell with the highest score, of those that are not just what the rest of the row suggests.
static void print_guilty_cell(const study *s, size_t row, const double *cells) {
    size_t cols = s->rows.cols, place;
    double *scores = allocate(cols, sizeof *scores), expected = NAN;
    bspn_matrix one = bspn_row_major(cells, BSPN_F64, 1, cols);
    bspn_matrix_mut out = bspn_row_major_mut(scores, BSPN_F64, 1, cols);
    check(bspn_anomaly_scores(s->evaluator, &one, NULL, 0, &out));
    while ((place = highest_of(scores, s->columns)) < s->columns &&
           (expected = expected_cell(s, cells, place)) == cells[place])
        scores[place] = NAN;
    free(scores);
    if (place == s->columns) {
        printf("no single cell");
        return;
    }
    // The file has the labels that the model pools.
    const char *name = column_of(s->schema, place).name;
    uint32_t in_file;
    check(bspn_schema_find(bspn_table_schema(s->file), name, &in_file));
    print_text(name, 0);
    printf(" = ");
    print_cell(bspn_table_schema(s->file), in_file, cell_at(bspn_table_cells(s->file), row, in_file), 0);
    printf(", expected ");
    print_cell(s->schema, place, expected, 0);
}

static void show_oddest_rows(const study *s) {
    printf("\nOddest rows, and the cell that is most to blame\n");
    fflush(stdout);
    size_t rows = s->rows.rows, cols = s->rows.cols;
    double *cells = allocate(rows * cols, sizeof *cells), *scores = allocate(rows, sizeof *scores);
    // With the flags unknown, a row is odd for its values and not for its gaps.
    for (size_t row = 0; row < rows; row++)
        for (size_t place = 0; place < cols; place++)
            cells[row * cols + place] = place < s->columns ? cell_at(s->rows, row, place) : NAN;
    bspn_matrix values = bspn_row_major(cells, BSPN_F64, rows, cols);
    check(bspn_anomaly_scores(s->evaluator, &values, scores, rows, NULL));

    for (size_t shown = 0, row; shown < SHOWN_ODD_ROWS && (row = highest_of(scores, rows)) < rows; shown++) {
        printf("  row %-6zu  score %5.1f  ", row + 1, scores[row]);
        print_guilty_cell(s, row, cells + row * cols);
        printf("\n");
        scores[row] = NAN;
    }
    free(scores);
    free(cells);
}

// A column equals a value, or is at least that.
typedef struct {
    size_t place;
    double value;
    bool is_equality;
} condition;

static void show_count(const study *s, const condition *conditions, size_t count) {
    size_t cols = s->rows.cols, counted = 0;
    double *lower = allocate(2 * cols, sizeof *lower), *upper = lower + cols, log_share;
    for (size_t place = 0; place < cols; place++) lower[place] = upper[place] = NAN;
    for (const condition *c = conditions; c < conditions + count; c++) {
        lower[c->place] = c->value;
        if (c->is_equality) upper[c->place] = c->value;
    }
    bspn_matrix from = bspn_row_major(lower, BSPN_F64, 1, cols),
                to = bspn_row_major(upper, BSPN_F64, 1, cols);
    check(bspn_log_interval(s->evaluator, &from, &to, NULL, &log_share, 1));
    free(lower);

    for (size_t row = 0; row < s->rows.rows; row++) {
        bool is_selected = true;
        for (const condition *c = conditions; c < conditions + count; c++) {
            double cell = cell_at(s->rows, row, c->place);
            is_selected &= c->is_equality ? cell == c->value : cell >= c->value;
        }
        counted += is_selected;
    }
    printf("  %9.0f  %7zu  ", (double)s->rows.rows * exp(log_share), counted);
    for (const condition *c = conditions; c < conditions + count; c++) {
        bspn_column column = column_of(s->schema, c->place);
        printf("%s", c == conditions ? "WHERE " : " AND ");
        print_text(column.name, 0);
        if (column.kind == BSPN_COLUMN_GAP_FLAG) continue;
        printf(" %s ", c->is_equality ? "=" : ">=");
        print_cell(s->schema, c->place, c->value, 0);
    }
    printf("\n");
}

// A condition that a fair part of the rows meet: the column's likeliest label, or at least its median. A
// median that is also the least value must be met exactly.
static condition typical_condition(const study *s, size_t place) {
    double *cells = allocate(s->rows.cols, sizeof *cells);
    for (size_t i = 0; i < s->rows.cols; i++) cells[i] = NAN;
    double value = expected_cell(s, cells, place);
    free(cells);
    bool is_least = true;
    for (size_t row = 0; row < s->rows.rows; row++) is_least &= !(cell_at(s->rows, row, place) < value);
    uint32_t kind = column_of(s->schema, place).kind;
    return (condition){place, value, is_least || kind == BSPN_COLUMN_LABEL || kind == BSPN_COLUMN_BOOLEAN};
}

// Asks about the first and the last column, and about the one with the most gaps.
static void show_counts(const study *s) {
    size_t last = s->columns - 1, most_gaps = 0, its_flag = 0;
    for (size_t place = s->columns; place < s->rows.cols; place++) {
        size_t gaps = 0;
        for (size_t row = 0; row < s->rows.rows; row++) gaps += cell_at(s->rows, row, place) == 1;
        if (gaps > most_gaps) most_gaps = gaps, its_flag = place;
    }
    printf("\nCounts\n  estimated  counted\n");
    const condition both[] = {typical_condition(s, 0), typical_condition(s, last)};
    show_count(s, both, last > 0 ? 2 : 1);
    if (most_gaps > 0) show_count(s, &(condition){its_flag, 1, true}, 1);
}

// As many rows as the file has.
static void synthesise(const study *s) {
    double *cells = allocate(s->rows.rows * s->rows.cols, sizeof *cells);
    bspn_matrix_mut out = bspn_row_major_mut(cells, BSPN_F64, s->rows.rows, s->rows.cols);
    bspn_matrix samples = bspn_row_major(cells, BSPN_F64, s->rows.rows, s->rows.cols);
    bspn_table *table;
    check(bspn_sample(s->evaluator, NULL, 1, 0, &out));
    check(bspn_table_new(s->schema, &samples, &table));
    free(cells);

    // A line for each column, since most tables are wider than a terminal.
    printf("\nSynthetic rows, the first ones side by side\n");
    bspn_matrix rows = bspn_table_cells(table);
    int width = width_of_names(s->schema);
    for (size_t place = 0; place < s->columns && place < SHOWN_COLUMNS; place++) {
        printf("  ");
        print_text(column_of(s->schema, place).name, width);
        for (size_t row = 0; row < rows.rows && row < SHOWN_SAMPLES; row++) {
            printf("  ");
            print_cell(s->schema, place, cell_at(rows, row, place), CELL_WIDTH);
        }
        printf("\n");
    }
    print_rest(s->columns);
    write_table(s, table, "synthetic.csv");
    bspn_table_free(table);
}

int main(int argc, char **argv) {
    bspn_csv_options options = take_flags(&argc, argv);
    if (argc != 3) fail("usage: explore EMPTY_FOLDER [FLAG...] FILE");
    bspn_table *file, *flagged, *rows;
    check_reading(bspn_table_read_csv(argv[2], NULL, &options, &file));
    free((void *)options.labels);
    bspn_matrix cells = bspn_table_cells(file);
    if (cells.rows == 0) fail("the file has no rows");
    printf("read %zu rows and %zu columns; below, rows count from 1 and the header is not one\n", cells.rows,
           cells.cols);

    // With flags the model learns where gaps occur, so samples have them and counts can ask IS NULL.
    check(bspn_table_flag_gaps(file, &flagged));
    bspn_model *model = learn_with_progress(flagged);
    bspn_table_free(flagged);

    check(bspn_table_conform(file, bspn_model_schema(model), &rows));
    study s = {
        .file = file, .schema = bspn_model_schema(model), .rows = bspn_table_cells(rows), .folder = argv[1]};
    while (s.columns < s.rows.cols && column_of(s.schema, s.columns).kind != BSPN_COLUMN_GAP_FLAG)
        s.columns++;
    check(bspn_evaluator_new(model, NULL, &s.evaluator));
    char *path = path_of(&s, "model.bspn");
    check(bspn_model_save(model, path));
    printf("wrote %s\n", path);
    free(path);

    show_columns(&s);
    fill_gaps(&s);
    show_oddest_rows(&s);
    show_counts(&s);
    synthesise(&s);

    bspn_evaluator_free(s.evaluator);
    bspn_table_free(rows);
    bspn_model_free(model);
    bspn_table_free(file);
    return EXIT_SUCCESS;
}
