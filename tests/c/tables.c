// Tables: CSV files and their options, tables made from others, and learning one.
#include "check.h"

static const char PATH[] = "t\xC3\xA4"
                           "ble.csv";

static bspn_table *table_of(const char *text, const bspn_csv_options *options) {
    bspn_table *table;
    write_text(PATH, text);
    OK(bspn_table_read_csv(PATH, NULL, options, &table));
    return table;
}

static bspn_csv_options defaults(void) {
    bspn_csv_options options;
    bspn_csv_options_init(&options, sizeof options);
    return options;
}

// With the options, the file's first row has this text in the named column.
static void check_read_as(const char *file, bspn_csv_options options, const char *name, const char *text) {
    bspn_table *table = table_of(file, &options);
    check_true(cell_is(table, 0, name, text), file, __FILE__, __LINE__);
    bspn_table_free(table);
}

static void every_csv_option_reaches_the_reader(void) {
    const size_t size = sizeof(bspn_csv_options);
    check_read_as("a:b\nx:y\n", (bspn_csv_options){size, .separator = ':'}, "b", "y");
    check_read_as("2019,2020,2021\n5,6,7\n", (bspn_csv_options){size, .header = 1}, "2020", "6");
    check_read_as("2019,2020,2021\n5,6,7\n", (bspn_csv_options){size, .header = 2}, "column_2", "2020");
    check_read_as("on\n01/02/2020\n", (bspn_csv_options){size, .date_order = 1}, "on", "2020-02-01");
    check_read_as("on\n01/02/2020\n", (bspn_csv_options){size, .date_order = 2}, "on", "2020-01-02");
    check_read_as("a;b\n1.234;x\n", (bspn_csv_options){size, .decimal = ','}, "a", "1234");
    check_read_as("a;b\n1.234;x\n", (bspn_csv_options){size, .decimal = '.'}, "a", "1.234");
    check_read_as("a,b\n-99,x\n3,y\n", (bspn_csv_options){size, .missing = "-99"}, "a", "");
    check_read_as("a,b\n1.50,x\n", (bspn_csv_options){size, .labels = (const char *[]){"a"}, .num_labels = 1},
                  "a", "1.50");
}

static void faults_name_the_option_or_the_cell(void) {
    bspn_table *table;
    bspn_csv_options options = defaults();
    write_text(PATH, "a,b\n1,2\n3,4\n5,six\n7,8\n");
    REFUSED_AT(bspn_table_read_csv(PATH, NULL, &options, &table), DATA, "line 4, column \"b\"", 2, 1);
    options.header = 3;
    REFUSED(bspn_table_read_csv(PATH, NULL, &options, &table), ARGUMENT, "header is 3");
    options = defaults(), options.separator = 0x2C2C;
    REFUSED(bspn_table_read_csv(PATH, NULL, &options, &table), ARGUMENT, "separator");
    REFUSED(bspn_table_read_csv("absent.csv", NULL, NULL, &table), IO, "absent.csv");
    CHECK(table == NULL);
}

static const char PETS[] = "id,kind,weight\np1,cat,4.5\np2,dog,\np3,,20\n";

static void a_written_file_reads_back_under_a_schema(void) {
    bspn_table *table = table_of(PETS, NULL), *chosen, *again;
    OK(bspn_table_write_csv(table, PATH));
    REFUSED(bspn_table_write_csv(table, "absent/table.csv"), IO, "absent/table.csv");
    OK(bspn_table_select(table, (const char *[]){"weight", "kind"}, NULL, 2, &chosen));
    bspn_table_free(table);
    OK(bspn_table_read_csv(PATH, bspn_table_schema(chosen), NULL, &again));
    bspn_table_free(chosen);
    bspn_matrix cells = bspn_table_cells(again);
    CHECK(cells.type == BSPN_F64 && cells.rows == 3 && cells.cols == 2 && cells.row_stride == 2 &&
          cells.col_stride == 1);
    CHECK(*(const double *)cells.data == 4.5 && cell_is(again, 1, "kind", "dog") &&
          cell_is(again, 2, "kind", ""));
    bspn_table_free(again);
}

static void conforming_goes_by_names_and_labels(void) {
    bspn_table *table = table_of(PETS, NULL), *other = table_of("kind\ndog\newe\n", NULL), *conformed,
               *labelled;
    OK(bspn_table_conform(table, bspn_table_schema(other), &conformed));
    CHECK(cell_is(conformed, 0, "kind", "(other)") && cell_is(conformed, 1, "kind", "dog"));
    bspn_table_free(conformed);
    REFUSED(bspn_table_conform(other, bspn_table_schema(table), &conformed), DATA, "\"id\"");

    bspn_column column;
    OK(bspn_table_select(table, (const char *[]){"weight"}, (uint32_t[]){BSPN_COLUMN_LABEL}, 1, &labelled));
    OK(bspn_schema_column(bspn_table_schema(labelled), 0, &column));
    CHECK(column.kind == BSPN_COLUMN_LABEL && column.num_labels == 2 &&
          cell_is(labelled, 0, "weight", "4.5"));
    bspn_table_free(labelled), bspn_table_free(other), bspn_table_free(table);
}

static void a_new_table_copies_any_matrix_and_obeys_its_flags(void) {
    bspn_table *table = table_of("weight,kind\n,cat\n3,dog\n", NULL), *flagged, *made;
    OK(bspn_table_flag_gaps(table, &flagged));
    CHECK(cell_is(flagged, 0, "weight IS NULL", "true") && cell_is(flagged, 1, "weight IS NULL", "false"));
    int32_t by_column[] = {7, 8, 1, 0, 0, 1};
    bspn_matrix cells = {by_column, BSPN_I32, 0, 2, 3, 1, 2};
    OK(bspn_table_new(bspn_table_schema(flagged), &cells, &made));
    by_column[2] = 9;
    CHECK(cell_is(made, 0, "weight", "7") && cell_is(made, 0, "kind", "dog") &&
          cell_is(made, 1, "weight", ""));
    bspn_table_free(made);
    REFUSED_AT(bspn_table_new(bspn_table_schema(flagged), &cells, &made), DATA, "\"kind\"", 0, 1);
    REFUSED(bspn_table_new(bspn_table_schema(table), &cells, &made), DATA, "3 columns");
    bspn_table_free(flagged), bspn_table_free(table);
}

static void a_learned_model_fills_the_tables_gaps(void) {
    enum { ROWS = 200 };
    char text[ROWS * 20] = "id,kind,weight\n";
    for (int row = 0; row < ROWS; row++)
        sprintf(strchr(text, '\0'), "p%d,%s,%s\n", row,
                row == 9  ? "newt"
                : row % 2 ? "dog"
                          : "cat",
                row < 2   ? ""
                : row % 2 ? "20"
                          : "4");
    bspn_table *table = table_of(text, NULL), *rows, *fills, *filled;
    bspn_structure_options hints;
    bspn_structure_options_init(&hints, sizeof hints);
    hints.width = 4, hints.repetitions = 1;
    bspn_model *model;
    OK(bspn_learn_table(table, &hints, NULL, &device, &model));
    OK(bspn_table_conform(table, bspn_model_schema(model), &rows));

    double cells[ROWS][2];
    bspn_matrix data = bspn_table_cells(rows), guesses = bspn_row_major(cells, BSPN_F64, ROWS, 2);
    bspn_matrix_mut out = bspn_row_major_mut(cells, BSPN_F64, ROWS, 2);
    bspn_evaluator *evaluator = evaluator_of(model);
    OK(bspn_impute(evaluator, &data, &out));
    OK(bspn_table_new(bspn_model_schema(model), &guesses, &fills));
    // Tables keep what they need of the model's schema.
    bspn_evaluator_free(evaluator), bspn_model_free(model);
    OK(bspn_table_fill(table, fills, &filled));
    CHECK(cell_is(fills, 9, "kind", "(other)"));
    bspn_table_free(fills), bspn_table_free(rows), bspn_table_free(table);
    CHECK(cell_is(filled, 0, "weight", "4") && cell_is(filled, 1, "weight", "20"));
    CHECK(cell_is(filled, 9, "kind", "newt") && cell_is(filled, 9, "id", "p9"));
    bspn_table_free(filled);
}

void test_tables(void) {
    RUN(every_csv_option_reaches_the_reader);
    RUN(faults_name_the_option_or_the_cell);
    RUN(a_written_file_reads_back_under_a_schema);
    RUN(conforming_goes_by_names_and_labels);
    RUN(a_new_table_copies_any_matrix_and_obeys_its_flags);
    RUN(a_learned_model_fills_the_tables_gaps);
}
