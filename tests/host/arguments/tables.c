// Schemas and tables. Whatever is accepted must hold the cells that it was given.
#include "arrow.h"
#include "sweep.h"

static const char *const LABELS[] = {"cat", "dog"};
static const bspn_column COLUMNS[] = {{"kind", BSPN_COLUMN_LABEL, 2, LABELS, NULL},
                                      {"rival", BSPN_COLUMN_LABEL, 2, LABELS, NULL}};
static const double CELLS[] = {1, NAN, 0, 1};

static bspn_schema *schema;
static bspn_table *table, *made;

// Also NULL, empty, unknown and not UTF-8.
static const char *text(const char *usual) {
    const char *const texts[] = {usual, NULL, "", "unknown", "\xff"};
    return texts[1 + turn_of(usual, LEN(texts) - 1)];
}

static void check_and_free_copy(void) {
    CHECK(bspn_table_cells(made).rows == ROWS && cell_is(made, 0, "kind", "dog") &&
          cell_is(made, 1, "kind", "cat"));
    bspn_table_free(made);
}

static void schema_new(void) {
    const char *labels[] = {text("cat"), "dog"};
    // More labels than the list has would be a read beyond it, which no library can notice.
    uint32_t num_labels = (uint32_t)integer("num_labels", 2, 2);
    const bspn_column columns[] = {
        {text("kind"), U32(BSPN_COLUMN_LABEL), num_labels, POINTER(&labels[0]), NULL},
        {"seen", BSPN_COLUMN_TIMESTAMP, 0, NULL, text("UTC")}};
    size_t len = SIZE(2);
    bspn_schema *own = NULL;
    if (accepted(bspn_schema_new(POINTER(&columns[0]), len, POINTER(&own)))) {
        bspn_column first;
        OK(bspn_schema_column(own, 0, &first));
        CHECK(bspn_schema_num_columns(own) == len && strcmp(first.name, columns[0].name) == 0);
        CHECK(first.kind == columns[0].kind && first.num_labels == num_labels);
    }
    bspn_schema_free(own);
}

static void accessors(void) {
    const bspn_table *asked = POINTER(table);
    CHECK(bspn_schema_num_columns(bspn_table_schema(asked)) == (asked ? 2 : 0));
    CHECK(bspn_table_cells(asked).rows == (asked ? ROWS : 0));
    CHECK(bspn_model_schema(NULL) == NULL);
    bspn_table_free(NULL);
}

static void schema_column(void) {
    uint32_t place = LAYER(1, 2);
    bspn_column column = {0};
    if (accepted(bspn_schema_column(POINTER(schema), place, POINTER(&column))))
        CHECK(strcmp(column.name, COLUMNS[place].name) == 0);
}

static void schema_find(void) {
    uint32_t place = 99;
    if (accepted(bspn_schema_find(POINTER(schema), text("rival"), POINTER(&place)))) CHECK(place == 1);
}

static void encode(void) {
    const char *field = POINTER(&"dog"[0]);
    size_t len = SIZE(3);
    double cell = 99;
    if (accepted(bspn_schema_encode(POINTER(schema), LAYER(0, 2), field, len, POINTER(&cell))))
        CHECK(len == 0 ? isnan(cell) : cell == (len == 3 ? 1 : 2));
}

static void decode(void) {
    char own[8] = "?", *out = POINTER(&own[0]);
    size_t len = 99, *needed = POINTER(&len);
    double cell = REAL(2);
    if (!accepted(bspn_schema_decode(POINTER(schema), LAYER(0, 2), cell, out, SIZE(sizeof own), needed)))
        return;
    const char *expected = isnan(cell) ? "" : cell == 2 ? "(other)" : LABELS[(int)cell];
    CHECK((!needed || len == strlen(expected) + 1) && strcmp(own, out ? expected : "?") == 0);
}

static void table_new(void) {
    static Table cells;
    if (!accepted(bspn_table_new(POINTER(schema), input(&cells, "cells", 2, CELLS), POINTER(&made)))) return;
    bspn_matrix copy = bspn_table_cells(made);
    CHECK(copy.rows == cells.matrix.rows && copy.cols == 2);
    for (size_t i = 0; i < 2 * copy.rows; i++) {
        double found = ((const double *)copy.data)[i], given = cells.cells[i / 2][i % 2];
        CHECK(isnan(given) ? isnan(found) : found == given);
    }
    bspn_table_free(made);
}

static void conform(void) {
    if (accepted(bspn_table_conform(POINTER(table), POINTER(schema), POINTER(&made)))) check_and_free_copy();
}

static void fill(void) {
    if (accepted(bspn_table_fill(POINTER(table), POINTER(table), POINTER(&made)))) check_and_free_copy();
}

static void select_columns(void) {
    const char *names[] = {text("kind"), "rival"};
    const uint32_t kinds[] = {U32(BSPN_COLUMN_LABEL), BSPN_COLUMN_LABEL};
    size_t len = SIZE(2);
    if (!accepted(
            bspn_table_select(POINTER(table), POINTER(&names[0]), POINTER(&kinds[0]), len, POINTER(&made))))
        return;
    CHECK(bspn_table_cells(made).cols == len);
    check_and_free_copy();
}

static void flag_gaps(void) {
    if (!accepted(bspn_table_flag_gaps(POINTER(table), POINTER(&made)))) return;
    CHECK(cell_is(made, 0, "rival IS NULL", "true"));
    check_and_free_copy();
}

static void write_and_read(void) {
    remove("pets.csv");
    if (!accepted(bspn_table_write_csv(POINTER(table), path("pets.csv")))) return;
    const char *labels[] = {text("kind")};
    bspn_csv_options options;
    bspn_csv_options_init(&options, sizeof options);
    options.size = SIZE(options.size);
    // 1 is a control character, which makes each line one cell.
    options.separator = turn_of("separator", 1) < 0 ? ',' : UINT32_MAX;
    options.header = U32(1);
    options.date_order = U32(2);
    options.decimal = U32('.');
    options.missing = text("NA");
    options.labels = POINTER(&labels[0]);
    options.num_labels = SIZE(1);
    if (accepted(bspn_table_read_csv(path("pets.csv"), POINTER(schema), POINTER(&options), POINTER(&made))))
        check_and_free_copy();
}

static void to_and_from_arrow(void) {
    struct ArrowArrayStream stream = {0};
    if (!accepted(bspn_table_to_arrow(POINTER(table), POINTER(&stream)))) {
        CHECK(stream.release == NULL);
        return;
    }
    struct ArrowArrayStream *given = POINTER(&stream);
    if (accepted(bspn_table_from_arrow(given, POINTER(schema), POINTER(&made)))) check_and_free_copy();
    CHECK((stream.release == NULL) == (given != NULL));
    if (stream.release) stream.release(&stream);
}

static void with_schema(void) {
    bspn_model *plain = pair_model(), *named;
    const bspn_schema *given = POINTER(schema);
    if (accepted(bspn_model_with_schema(POINTER(plain), given, POINTER(&named)))) {
        CHECK(bspn_schema_num_columns(bspn_model_schema(named)) == (given ? 2 : 0));
        check_and_free_model(named);
    }
    bspn_model_free(plain);
}

void awkward_arguments_to_tables(void) {
    bspn_matrix cells = bspn_row_major(CELLS, BSPN_F64, ROWS, 2);
    OK(bspn_schema_new(COLUMNS, LEN(COLUMNS), &schema));
    OK(bspn_table_new(schema, &cells, &table));
    SWEEP(schema_new);
    SWEEP(accessors);
    SWEEP(schema_column);
    SWEEP(schema_find);
    SWEEP(encode);
    SWEEP(decode);
    SWEEP(table_new);
    SWEEP(conform);
    SWEEP(fill);
    SWEEP(select_columns);
    SWEEP(flag_gaps);
    SWEEP(write_and_read);
    SWEEP(to_and_from_arrow);
    SWEEP(with_schema);
    bspn_table_free(table);
    bspn_schema_free(schema);
}
