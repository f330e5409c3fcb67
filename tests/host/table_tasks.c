#include "table_tasks.h"
#include "arrow.h"
#include "process.h"

static const char PATH[] = "table.csv";

// The columns cycle through a label, a number with gaps, an id, a date, a timestamp and a boolean. Labels and
// ids are long, so that their text is a large buffer too.
static void write_cell(FILE *file, size_t row, size_t column) {
    switch (column % 6) {
    case 0: fprintf(file, "label-%0100zu", row % 2 ? 0 : row / 8); break;
    case 1: fprintf(file, row % 5 ? "%zu.25" : "NA", row % 97); break;
    case 2: fprintf(file, "id-%040zu", row); break;
    case 3: fprintf(file, "2020-01-%02zu", 1 + row % 28); break;
    case 4: fprintf(file, "2020-01-31 09:30:%02zu.123456789+01:00", row % 60); break;
    default: fputs(row % 3 ? "TRUE" : "FALSE", file);
    }
}

static void write_rows(Shape shape) {
    FILE *file = fopen(PATH, "w");
    CHECK(file);
    for (size_t line = 0; line <= shape.rows; line++) {
        for (size_t column = 0; column < shape.columns; column++) {
            if (line == 0) fprintf(file, "field %zu", column);
            if (line > 0) write_cell(file, line - 1, column);
            fputc(column + 1 < shape.columns ? ',' : '\n', file);
        }
    }
    CHECK(fclose(file) == 0);
}

void fixture_add_table(Fixture *fixture) {
    write_rows(fixture->shape);
    OK(bspn_table_read_csv(PATH, NULL, NULL, &fixture->table));
    OK(learn_table(fixture));
    fixture->named = fixture->made;
    fixture->made = NULL;
}

uint64_t digest_of_table(uint64_t digest, const bspn_table *table) {
    bspn_matrix cells = bspn_table_cells(table);
    for (uint32_t place = 0; place < cells.cols; place++) {
        bspn_column column;
        OK(bspn_schema_column(bspn_table_schema(table), place, &column));
        digest = digest_of(digest + column.kind, column.name, strlen(column.name));
        for (uint32_t i = 0; i < column.num_labels; i++)
            digest = digest_of(digest, column.labels[i], strlen(column.labels[i]));
    }
    return digest_of(digest, cells.data, cells.rows * cells.cols * sizeof(double));
}

bspn_error *read_csv(Fixture *fixture) {
    return bspn_table_read_csv(PATH, NULL, NULL, &fixture->made_table);
}

bspn_error *read_csv_for_model(Fixture *fixture) {
    return bspn_table_read_csv(PATH, bspn_model_schema(fixture->named), NULL, &fixture->made_table);
}

bspn_error *write_csv(Fixture *fixture) {
    return bspn_table_write_csv(fixture->table, fixture->path = "written.csv");
}

// By way of a new schema, from the columns of the table's own.
bspn_error *copy_by_cells(Fixture *fixture) {
    bspn_matrix cells = bspn_table_cells(fixture->table);
    bspn_column *columns = (bspn_column *)fixture->out;
    bspn_schema *schema = NULL;
    bspn_error *error = NULL;
    for (uint32_t place = 0; !error && place < cells.cols; place++)
        error = bspn_schema_column(bspn_table_schema(fixture->table), place, &columns[place]);
    if (!error) error = bspn_schema_new(columns, cells.cols, &schema);
    if (!error) error = bspn_table_new(schema, &cells, &fixture->made_table);
    bspn_schema_free(schema);
    return error;
}

bspn_error *copy_by_arrow(Fixture *fixture) {
    struct ArrowArrayStream stream;
    bspn_error *error = bspn_table_to_arrow(fixture->table, &stream);
    return error ? error : bspn_table_from_arrow(&stream, NULL, &fixture->made_table);
}

bspn_error *conform(Fixture *fixture) {
    return bspn_table_conform(fixture->table, bspn_model_schema(fixture->named), &fixture->made_table);
}

bspn_error *select_as_labels(Fixture *fixture) {
    const char *const names[] = {"field 2", "field 1", "field 4"};
    const uint32_t kinds[] = {BSPN_COLUMN_LABEL, BSPN_COLUMN_LABEL, BSPN_COLUMN_LABEL};
    return bspn_table_select(fixture->table, names, kinds, LEN(names), &fixture->made_table);
}

bspn_error *flag_gaps(Fixture *fixture) {
    return bspn_table_flag_gaps(fixture->table, &fixture->made_table);
}

bspn_error *fill(Fixture *fixture) {
    return bspn_table_fill(fixture->table, fixture->table, &fixture->made_table);
}

bspn_error *learn_table(Fixture *fixture) {
    bspn_structure_options hints;
    bspn_structure_options_init(&hints, sizeof hints);
    hints.structure = fixture->shape.structure;
    hints.width = fixture->shape.width;
    hints.repetitions = 1;
    bspn_fit_options options;
    bspn_fit_options_init(&options, sizeof options);
    options.num_iter = 1;
    return bspn_learn_table(fixture->table, &hints, &options, &device, &fixture->made);
}

bspn_error *attach_schema(Fixture *fixture) {
    return bspn_model_with_schema(fixture->named, bspn_model_schema(fixture->named), &fixture->made);
}

bspn_error *summarise_named(Fixture *fixture) {
    return bspn_model_summary(fixture->named, (char *)fixture->out, 8 * fixture->room, &fixture->written);
}

bspn_error *draw_named(Fixture *fixture) {
    return bspn_model_export_dot(fixture->named, fixture->path = "named.dot");
}

bspn_error *save_and_load_named(Fixture *fixture) {
    bspn_error *error = bspn_model_save(fixture->named, "named.bspn");
    return error ? error : bspn_model_load("named.bspn", &fixture->made);
}
