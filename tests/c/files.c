// Model files, on disk and in memory.
#include "check.h"

static const char PATH[] = "mod\xC3\xA8le.bspn";

static FILE *open_path(const char *mode) {
    FILE *file = fopen(PATH, mode);
    CHECK(file != NULL);
    return file;
}

static void check_and_free_pair(bspn_model *model) {
    EXACT(score_row(model, (double[]){1, 2}), pair_log_probability(1, 2));
    CHECK(bspn_model_num_layers(model) == 3);
    bspn_model_free(model);
}

static void a_file_holds_the_same_bytes_and_model(void) {
    bspn_model *model = pair_model(), *loaded;
    uint8_t bytes[4096], on_disk[4096];
    size_t len;
    OK(bspn_model_to_bytes(model, NULL, 0, &len));
    OK(bspn_model_to_bytes(model, bytes, sizeof bytes, NULL));
    OK(bspn_model_save(model, PATH));
    bspn_model_free(model);

    FILE *file = open_path("rb");
    CHECK(fread(on_disk, 1, sizeof on_disk, file) == len);
    fclose(file);
    CHECK(memcmp(bytes, on_disk, len) == 0);
    OK(bspn_model_load(PATH, &loaded));
    check_and_free_pair(loaded);
    // Bytes need no alignment.
    memmove(bytes + 1, bytes, len);
    OK(bspn_model_from_bytes(bytes + 1, len, &loaded));
    check_and_free_pair(loaded);
}

static void every_truncation_and_flipped_byte_is_refused(void) {
    bspn_model *model = pair_model(), *loaded;
    uint8_t bytes[4096];
    size_t len;
    OK(bspn_model_to_bytes(model, bytes, sizeof bytes, &len));
    REFUSED(bspn_model_from_bytes(NULL, 0, &loaded), FORMAT, "not a model file");
    for (size_t i = 0; i < len; i++) {
        REFUSED(bspn_model_from_bytes(bytes, i, &loaded), FORMAT, "truncated");
        bytes[i] ^= 0xFF;
        REFUSED(bspn_model_from_bytes(bytes, len, &loaded), FORMAT, "damaged");
        bytes[i] ^= 0xFF;
    }
    FILE *file = open_path("wb");
    CHECK(fwrite(bytes, 1, len - 1, file) == len - 1);
    fclose(file);
    REFUSED(bspn_model_load(PATH, &loaded), FORMAT, PATH);
    bspn_model_free(model);
}

static void bad_paths_are_refused(void) {
    bspn_model *model = pair_model(), *loaded;
    REFUSED(bspn_model_load("absent.bspn", &loaded), IO, "absent.bspn");
    REFUSED(bspn_model_load(".", &loaded), IO, "not a regular file");
    REFUSED(bspn_model_load(NULL, &loaded), ARGUMENT, "path is NULL");
    REFUSED(bspn_model_save(model, "absent/model.bspn"), IO, "absent/model.bspn");
    REFUSED(bspn_model_save(model, "mod\xE8le.bspn"), ARGUMENT, "path is not UTF-8");
    bspn_model_free(model);
}

void test_files(void) {
    RUN(a_file_holds_the_same_bytes_and_model);
    RUN(every_truncation_and_flipped_byte_is_refused);
    RUN(bad_paths_are_refused);
}
