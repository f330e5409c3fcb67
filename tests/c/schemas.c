// Schemas: their columns, fields as cells and back, and models that carry one.
#include "check.h"

enum { KIND, WEIGHT, CHIPPED, BORN, SEEN, NO_WEIGHT };
static const char *const KINDS[] = {"cat", "dog"};
static const bspn_column COLUMNS[] = {
    {"kind", BSPN_COLUMN_LABEL, 2, KINDS, NULL},     {"weight", BSPN_COLUMN_NUMBER, 0, NULL, NULL},
    {"chipped", BSPN_COLUMN_BOOLEAN, 0, NULL, NULL}, {"born", BSPN_COLUMN_DATE, 0, NULL, NULL},
    {"seen", BSPN_COLUMN_TIMESTAMP, 0, NULL, "UTC"}, {"weight IS NULL", BSPN_COLUMN_GAP_FLAG, 0, NULL, NULL},
};

static bspn_schema *pets(void) {
    bspn_schema *schema;
    OK(bspn_schema_new(COLUMNS, LEN(COLUMNS), &schema));
    return schema;
}

static void a_schema_copies_its_columns(void) {
    char name[] = "kind", label[] = "cat";
    bspn_schema *schema;
    bspn_column column = {name, BSPN_COLUMN_LABEL, 1, (const char *[]){label}, NULL};
    OK(bspn_schema_new(&column, 1, &schema));
    memset(name, 'x', 4), memset(label, 'x', 3);
    OK(bspn_schema_column(schema, 0, &column));
    CHECK(strcmp(column.name, "kind") == 0 && column.num_labels == 1 && strcmp(column.labels[0], "cat") == 0);
    bspn_schema_free(schema);
}

static void columns_are_found_and_their_strings_stay(void) {
    bspn_schema *schema = pets();
    bspn_column columns[LEN(COLUMNS)];
    uint32_t place;
    CHECK(bspn_schema_num_columns(schema) == LEN(COLUMNS));
    for (uint32_t i = 0; i < LEN(COLUMNS); i++) OK(bspn_schema_column(schema, i, &columns[i]));
    for (uint32_t i = 0; i < LEN(COLUMNS); i++) {
        OK(bspn_schema_find(schema, columns[i].name, &place));
        CHECK(place == i && columns[i].kind == COLUMNS[i].kind &&
              (columns[i].time_zone != NULL) == (i == SEEN));
    }
    CHECK(strcmp(columns[SEEN].time_zone, "UTC") == 0 && strcmp(columns[CHIPPED].labels[1], "true") == 0);
    bspn_schema *again;
    OK(bspn_schema_new(columns, LEN(columns), &again));
    bspn_schema_free(again);
    REFUSED(bspn_schema_find(schema, "size", &place), ARGUMENT, "\"size\"");
    REFUSED(bspn_schema_column(schema, LEN(COLUMNS), columns), ARGUMENT, "column 6 does not exist");
    bspn_schema_free(schema);
}

static void check_columns_refused(bspn_column second, const char *words) {
    bspn_schema *schema;
    bspn_error *error = bspn_schema_new((bspn_column[]){COLUMNS[KIND], second}, 2, &schema);
    check_true(strstr(bspn_error_message(error), words) != NULL, bspn_error_message(error), words, 0);
    CHECK(schema == NULL);
    bspn_error_free(error);
}

static void faulty_columns_are_refused(void) {
    check_columns_refused(COLUMNS[KIND], "\"kind\"");
    check_columns_refused(COLUMNS[NO_WEIGHT], "weight IS NULL");
    check_columns_refused((bspn_column){"size", 6, 0, NULL, NULL}, "columns[1]: kind");
    check_columns_refused((bspn_column){"\xFF", BSPN_COLUMN_NUMBER, 0, NULL, NULL}, "name is not UTF-8");
    check_columns_refused((bspn_column){"size", BSPN_COLUMN_LABEL, 2, (const char *[]){"S", "S"}, NULL},
                          "\"S\"");
}

static void fields_become_cells_and_the_same_text(void) {
    static const struct {
        uint32_t column;
        const char *text;
        double cell;
    } FIELDS[] = {{KIND, "dog", 1},         {KIND, "(other)", 2},
                  {WEIGHT, "-4.25", -4.25}, {CHIPPED, "true", 1},
                  {BORN, "1970-02-01", 31}, {SEEN, "1970-01-02 00:00:01.500Z", 86401.5}};
    bspn_schema *schema = pets();
    for (size_t i = 0; i < LEN(FIELDS); i++) {
        double cell;
        char text[32];
        OK(bspn_schema_encode(schema, FIELDS[i].column, FIELDS[i].text, strlen(FIELDS[i].text), &cell));
        OK(bspn_schema_decode(schema, FIELDS[i].column, cell, text, sizeof text, NULL));
        check_true(cell == FIELDS[i].cell && strcmp(text, FIELDS[i].text) == 0, text, __FILE__, __LINE__);
    }
    bspn_schema_free(schema);
}

static void encoding_reads_just_the_length(void) {
    bspn_schema *schema = pets();
    const char unterminated[] = {'d', 'o', 'g', 's'};
    double cell;
    OK(bspn_schema_encode(schema, KIND, unterminated, 3, &cell));
    CHECK(cell == 1);
    OK(bspn_schema_encode(schema, KIND, unterminated, 4, &cell));
    CHECK(cell == 2);
    OK(bspn_schema_encode(schema, KIND, NULL, 0, &cell));
    CHECK(isnan(cell));
    OK(bspn_schema_encode(schema, WEIGHT, "NA", 2, &cell));
    CHECK(isnan(cell));
    REFUSED(bspn_schema_encode(schema, WEIGHT, "heavy", 5, &cell), DATA,
            "\"weight\": \"heavy\" is not a number");
    REFUSED(bspn_schema_encode(schema, KIND, "\xFF", 1, &cell), ARGUMENT, "not UTF-8");
    bspn_schema_free(schema);
}

static void decoding_tells_the_length_with_its_nul(void) {
    bspn_schema *schema = pets();
    char text[] = "xxxxx";
    size_t needed = 0;
    OK(bspn_schema_decode(schema, KIND, 0, NULL, 0, &needed));
    CHECK(needed == 4);
    needed = 0;
    REFUSED(bspn_schema_decode(schema, KIND, 0, text, 3, &needed), ARGUMENT, "4");
    CHECK(needed == 4 && text[3] == 'x');
    OK(bspn_schema_decode(schema, KIND, 0, text, 4, NULL));
    CHECK(memcmp(text, "cat\0x", 5) == 0);
    OK(bspn_schema_decode(schema, BORN, NAN, text, 1, &needed));
    CHECK(needed == 1 && text[0] == '\0');
    REFUSED(bspn_schema_decode(schema, KIND, 3, text, sizeof text, NULL), DATA, "\"kind\"");
    REFUSED(bspn_schema_decode(schema, BORN, 1e300, text, sizeof text, NULL), DATA, "\"born\"");
    bspn_schema_free(schema);
}

static void a_model_keeps_its_schema_and_names_a_bad_cell(void) {
    const bspn_column columns[] = {COLUMNS[KIND], {"rival", BSPN_COLUMN_LABEL, 2, KINDS, NULL}};
    bspn_model *plain = pair_model(), *named, *clone, *stripped;
    bspn_schema *schema, *too_wide = pets();
    OK(bspn_schema_new(columns, 2, &schema));
    OK(bspn_model_with_schema(plain, schema, &named));
    bspn_schema_free(schema);
    OK(bspn_model_clone(named, &clone));
    bspn_model_free(named);

    uint32_t place;
    OK(bspn_schema_find(bspn_model_schema(clone), "rival", &place));
    CHECK(place == 1 && bspn_model_schema(plain) == NULL);
    EXACT(score_row(clone, (double[]){1, 2}), pair_log_probability(1, 2));
    bspn_evaluator *evaluator = evaluator_of(clone);
    bspn_matrix bad = bspn_row_major((double[]){0, 3}, BSPN_F64, 1, 2);
    double score;
    REFUSED_AT(bspn_log_likelihood(evaluator, &bad, &score, 1), DATA, "rival", 0, 1);

    REFUSED(bspn_model_with_schema(plain, too_wide, &named), ARGUMENT, "6 columns");
    OK(bspn_model_with_schema(clone, NULL, &stripped));
    CHECK(bspn_model_schema(stripped) == NULL && bspn_model_schema(clone) != NULL);
    bspn_evaluator_free(evaluator);
    bspn_schema_free(too_wide);
    bspn_model_free(stripped), bspn_model_free(clone), bspn_model_free(plain);
}

void test_schemas(void) {
    RUN(a_schema_copies_its_columns);
    RUN(columns_are_found_and_their_strings_stay);
    RUN(faulty_columns_are_refused);
    RUN(fields_become_cells_and_the_same_text);
    RUN(encoding_reads_just_the_length);
    RUN(decoding_tells_the_length_with_its_nul);
    RUN(a_model_keeps_its_schema_and_names_a_bad_cell);
}
