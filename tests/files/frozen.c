// The frozen model files of each format: whole, damaged, and marked as newer.
#include "support.h"

enum { VARIABLES = 6 };

// A file of answers has the model's columns, by name if it has a schema, and then their log-likelihood.
static void check_answers(const bspn_model *model, const char *path) {
    bspn_table *answers, *named = NULL;
    OK(bspn_table_read_csv(path, NULL, NULL, &answers));
    if (bspn_model_schema(model)) OK(bspn_table_read_csv(path, bspn_model_schema(model), NULL, &named));
    bspn_matrix all = bspn_table_cells(answers), rows = bspn_table_cells(named ? named : answers);
    CHECK(all.rows == 16 && rows.rows == 16 && all.cols == VARIABLES + 1);
    for (size_t row = 0; row < all.rows; row++) {
        double expected = ((const double *)all.data)[row * all.cols + VARIABLES];
        EXACT(score_row(model, (const double *)rows.data + row * rows.cols), expected);
    }
    bspn_table_free(named);
    bspn_table_free(answers);
}

static void check_no_schema(const bspn_model *model) {
    CHECK(bspn_model_schema(model) == NULL);
}

static void check_schema_of_format_3(const bspn_model *model) {
    const bspn_column expected[VARIABLES] = {
        {"city", BSPN_COLUMN_LABEL, 3, (const char *[]){"Lyon", "Oslo", "Z\xC3\xBCrich"}, NULL},
        {"paid", BSPN_COLUMN_BOOLEAN, 2, (const char *[]){"FALSE", "TRUE"}, NULL},
        {"due", BSPN_COLUMN_DATE, 0, NULL, NULL},
        {"sent", BSPN_COLUMN_TIMESTAMP, 0, NULL, "Europe/Oslo"},
        {"amount", BSPN_COLUMN_NUMBER, 0, NULL, NULL},
        {"amount IS NULL", BSPN_COLUMN_GAP_FLAG, 2, (const char *[]){"false", "true"}, NULL},
    };
    CHECK(bspn_schema_num_columns(bspn_model_schema(model)) == VARIABLES);
    for (uint32_t place = 0; place < VARIABLES; place++) {
        bspn_column found, own = expected[place];
        OK(bspn_schema_column(bspn_model_schema(model), place, &found));
        CHECK(strcmp(found.name, own.name) == 0 && found.kind == own.kind &&
              found.num_labels == own.num_labels);
        for (uint32_t i = 0; i < own.num_labels; i++) CHECK(strcmp(found.labels[i], own.labels[i]) == 0);
        CHECK(own.time_zone ? found.time_zone && strcmp(found.time_zone, own.time_zone) == 0
                            : !found.time_zone);
    }
    // Only the summary tells what was pooled and left out.
    char summary[4096];
    OK(bspn_model_summary(model, summary, sizeof summary, NULL));
    CHECK(strstr(summary, "2 rare labels pooled") && strstr(summary, "invoice is left out"));
}

static void check_loaded_and_saved(const char *path, const char *answers,
                                   void (*check_schema)(const bspn_model *)) {
    bspn_model *model, *saved;
    OK(bspn_model_load(path, &model));
    check_schema(model);
    check_answers(model, answers);
    OK(bspn_model_save(model, "saved.bspn"));
    OK(bspn_model_load("saved.bspn", &saved));
    check_schema(saved);
    check_answers(saved, answers);
    bspn_model_free(saved);
    bspn_model_free(model);
}

static void format_1_gives_its_answers_and_is_saved_with_them(void) {
    check_loaded_and_saved(FROZEN_MODEL, "format-1/answers.csv", check_no_schema);
}

static void format_2_gives_its_answers_and_is_saved_with_them(void) {
    check_loaded_and_saved("format-2/model.bspn", "format-2/answers.csv", check_no_schema);
}

static void format_3_gives_its_schema_and_answers_and_is_saved_with_them(void) {
    check_loaded_and_saved("format-3/model.bspn", "format-3/answers.csv", check_schema_of_format_3);
}

static void format_1_has_every_layer_and_family(void) {
    bspn_model *model;
    bspn_variable variables[VARIABLES];
    uint32_t families = 0, kinds = 0;
    OK(bspn_model_load(FROZEN_MODEL, &model));
    OK(bspn_model_variables(model, variables, VARIABLES));
    for (size_t column = 0; column < VARIABLES; column++) families |= 1u << variables[column].family;
    for (bspn_layer layer = 0; layer < bspn_model_num_layers(model); layer++) {
        uint32_t kind;
        size_t scopes, decompositions;
        OK(bspn_model_layer_kind(model, layer, &kind));
        OK(bspn_model_layer_grid(model, layer, &scopes, &decompositions));
        if (scopes > 0) kinds |= 1u << kind;
    }
    CHECK(families == (2u << BSPN_GAUSSIAN) - 1 && kinds == (2u << BSPN_LAYER_SELECTION) - 1);
    bspn_model_free(model);
}

static void check_file_refused(const contents *file, size_t len, const char *words) {
    bspn_model *model;
    write_file("other.bspn", file->bytes, len);
    REFUSED(bspn_model_load("other.bspn", &model), FORMAT, words);
    CHECK(model == NULL);
}

static void every_truncated_or_lengthened_file_is_refused(void) {
    contents file = read_file(FROZEN_MODEL);
    for (size_t len = 0; len < file.len; len++) check_file_refused(&file, len, "truncated");
    check_file_refused(&file, file.len + 1, "damaged");
}

static void every_flipped_byte_and_bit_is_refused(void) {
    contents file = read_file(FROZEN_MODEL);
    for (size_t at = 0; at < file.len; at++) {
        uint8_t intact = file.bytes[at];
        file.bytes[at] = (uint8_t)~intact;
        check_file_refused(&file, file.len, "damaged");
        for (int bit = 0; bit < 8; bit++) {
            bspn_model *model;
            file.bytes[at] = (uint8_t)(intact ^ (1 << bit));
            REFUSED(bspn_model_from_bytes(file.bytes, file.len, &model), FORMAT, "");
        }
        file.bytes[at] = intact;
    }
}

static void a_newer_version_says_so_whatever_else_it_changes(void) {
    contents file = edited(read_file(FROZEN_MODEL), "_version\":\"1", '1', "_version\":\"9");
    check_file_refused(&file, file.len, "format version 9, which is newer");
    file = edited(file, "\"architecture\"", '"', "\"structure\"");
    file.bytes[file.len - 1] ^= 1;
    check_file_refused(&file, file.len, "format version 9, which is newer");
}

void test_frozen_file(void) {
    RUN(format_1_gives_its_answers_and_is_saved_with_them);
    RUN(format_2_gives_its_answers_and_is_saved_with_them);
    RUN(format_3_gives_its_schema_and_answers_and_is_saved_with_them);
    RUN(format_1_has_every_layer_and_family);
    RUN(every_truncated_or_lengthened_file_is_refused);
    RUN(every_flipped_byte_and_bit_is_refused);
    RUN(a_newer_version_says_so_whatever_else_it_changes);
}
