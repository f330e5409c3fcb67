// DeeProb-kit's files, the summary and the drawing.
#include "check.h"

static const char PATH[] = "exchanged.txt";

static FILE *open_path(const char *mode) {
    FILE *file = fopen(PATH, mode);
    CHECK(file != NULL);
    return file;
}

static void an_exported_model_comes_back(void) {
    bspn_model *model = pair_model(), *imported;
    OK(bspn_model_export_deeprob(model, PATH));
    OK(bspn_model_import_deeprob(PATH, &imported));
    EXACT(score_row(imported, (double[]){1, 2}), pair_log_probability(1, 2));
    REFUSED(bspn_model_export_deeprob(model, NULL), ARGUMENT, "path is NULL");
    REFUSED(bspn_model_export_deeprob(NULL, PATH), ARGUMENT, "model is NULL");
    bspn_model_free(imported);
    bspn_model_free(model);
}

static void leaves_that_one_side_lacks_are_refused(void) {
    bspn_model *counts;
    OK(bspn_model_new(&(bspn_variable){BSPN_POISSON, 0}, 1, NULL, NULL, &counts));
    REFUSED(bspn_model_export_deeprob(counts, PATH), STRUCTURE, "variable 0 is Poisson");

    bspn_model *imported = counts;
    write_text(PATH, "{\"nodes\": [{\"class\": \"Uniform\", \"scope\": [0], \"id\": 0}], \"links\": []}");
    REFUSED(bspn_model_import_deeprob(PATH, &imported), FORMAT, "node 0: the class Uniform");
    CHECK(imported == NULL);
    REFUSED(bspn_model_import_deeprob("absent.json", &imported), IO, "absent.json");
    bspn_model_free(counts);
}

static void the_summary_is_measured_with_its_nul(void) {
    bspn_model *model = pair_model();
    char text[1024];
    size_t needed;
    memset(text, 'x', sizeof text);
    OK(bspn_model_summary(model, NULL, 0, &needed));
    CHECK(needed < sizeof text);
    REFUSED(bspn_model_summary(model, text, needed - 1, NULL), ARGUMENT, "are needed");
    OK(bspn_model_summary(model, text, needed, NULL));
    CHECK(text[needed - 1] == '\0' && text[needed] == 'x');
    CHECK(strlen(text) == needed - 1);
    CHECK(strstr(text, "2 variables: 2 categorical") == text);
    bspn_model_free(model);
}

static void the_drawing_is_a_digraph(void) {
    bspn_model *model = pair_model();
    OK(bspn_model_export_dot(model, PATH));
    char line[64];
    FILE *file = open_path("rb");
    CHECK(fgets(line, sizeof line, file) != NULL);
    fclose(file);
    CHECK(strcmp(line, "digraph model {\n") == 0);
    REFUSED(bspn_model_export_dot(model, "absent/model.dot"), IO, "absent/model.dot");
    bspn_model_free(model);
}

void test_exchange(void) {
    RUN(an_exported_model_comes_back);
    RUN(leaves_that_one_side_lacks_are_refused);
    RUN(the_summary_is_measured_with_its_nul);
    RUN(the_drawing_is_a_digraph);
}
