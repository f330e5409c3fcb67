// DeeProb-kit's JSON and CSV files, as different editors save them.
#include "support.h"

static const char PATH[] = "text";

// In these two, _ stands for any spacing. Their last lines have no end.
static const char JSON[] = "_{_\"nodes\"_:_[\n"
                           "_{\"id\":_0_,_\"class\":_\"Sum\",\"scope\":[_0_],\"weights\":[_0.25_,_0.75_]},\n"
                           "_{\"id\":1,\"class\":\"Bernoulli\",\"scope\":[0],\"params\":_{_\"p\":_1_}},_\n"
                           "_{\"id\":2,\"class\":\"Bernoulli\",\"scope\":[0],\n\"params\":{\"p\":0.2}}],\n"
                           "\n"
                           "\"edges\":[{\"source\":1,\"target\":0,\"idx\":0},\n"
                           "{\"source\":2,\"target\":0,\"idx\":1}_]_}_";
static const char TABLE[] = "_0_,_1.5_\n_1_,_\n_\n_NA_,_\"-2e1\"_\n_3_,_.25_";
static const double CELLS[] = {0, 1.5, 1, NAN, NAN, -20, 3, 0.25};

typedef struct {
    const char *start, *space, *line_end;
    int final_line_ends;
} style;

enum { STYLES = 2 * 4 * 3 * 3 };

static style style_numbered(int number) {
    static const char *const STARTS[] = {"", "\xEF\xBB\xBF"}, *const SPACES[] = {"", " ", "\t", "  \t "},
                             *const LINE_ENDS[] = {"\n", "\r\n", "\r"};
    return (style){STARTS[number % 2], SPACES[number / 2 % 4], LINE_ENDS[number / 8 % 3], number / 24};
}

static void write_in(style look, const char *header, const char *body) {
    char text[1024], saved[4096];
    snprintf(text, sizeof text, "%s%s%.*s", header, body, look.final_line_ends, "\n\n");
    char *end = stpcpy(saved, look.start);
    for (const char *at = text; *at; at++) {
        const char itself[] = {*at, '\0'};
        end = stpcpy(end, *at == '_' ? look.space : *at == '\n' ? look.line_end : itself);
    }
    write_file(PATH, saved, (size_t)(end - saved));
}

static void json_reads_the_same_in_every_style(void) {
    for (int number = 0; number < STYLES; number++) {
        bspn_model *model;
        write_in(style_numbered(number), "", JSON);
        OK(bspn_model_import_deeprob(PATH, &model));
        EXACT(score_row(model, (double[]){1}), log(0.25 + 0.75 * 0.2));
        bspn_model_free(model);
    }
}

static void check_json_refused(const char *old, const char *replacement, const char *words) {
    char text[1024];
    const char *at = strstr(JSON, old);
    CHECK(at != NULL);
    snprintf(text, sizeof text, "%.*s%s%s", (int)(at - JSON), JSON, replacement, at + strlen(old));
    for (int has_mark = 0; has_mark < 2; has_mark++) {
        bspn_model *model;
        write_in((style){has_mark ? "\xEF\xBB\xBF" : "", "", has_mark ? "\r\n" : "\n", 0}, "", text);
        REFUSED(bspn_model_import_deeprob(PATH, &model), FORMAT, words);
    }
}

static void faulty_json_is_refused_with_the_place(void) {
    check_json_refused("{_\"nodes\"", "{\xC2\xA0\"nodes\"", "line 1 column 2");
    check_json_refused("\"edges\":", "\"edges\" ", "expected `:` at line 7 column 9");
    check_json_refused("0.2}", "0,2}", "line 5 column 17");
    check_json_refused("0.2}", "2e999}", "node 2: number out of range at line 2 column 19 of its entry");
    check_json_refused("\"id\":2", "\"id\":\"2\"", "entry 2 of nodes has no valid id");
    check_json_refused("_]_}_", "", "line 8");
    check_json_refused("edges", "ar\xEAtes", "not UTF-8 text at line 7");

    bspn_model *model;
    write_file(PATH, "\xFF\xFE{\0}\0", 6);
    REFUSED(bspn_model_import_deeprob(PATH, &model), FORMAT, "not UTF-8 text at line 1");
}

static void tables_read_the_same_in_every_style(void) {
    for (int number = 0; number < 2 * STYLES; number++) {
        bool has_header = number >= STYLES;
        write_in(style_numbered(number % STYLES), has_header ? "_\"kind\"_,_size in cm_\n" : "", TABLE);
        bspn_table *table;
        uint32_t place;
        OK(bspn_table_read_csv(PATH, NULL, NULL, &table));
        OK(bspn_schema_find(bspn_table_schema(table), has_header ? "size in cm" : "column_2", &place));
        bspn_matrix read = bspn_table_cells(table);
        const double *cells = read.data;
        CHECK(read.rows == 4 && read.cols == 2 && place == 1);
        for (size_t i = 0; i < LEN(CELLS); i++)
            CHECK(isnan(CELLS[i]) ? isnan(cells[i]) : cells[i] == CELLS[i]);
        bspn_table_free(table);
    }
}

void test_text(void) {
    RUN(json_reads_the_same_in_every_style);
    RUN(faulty_json_is_refused_with_the_place);
    RUN(tables_read_the_same_in_every_style);
}
