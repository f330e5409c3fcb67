// Runs every case on the device that the argument names. Files are written to the working directory.
#include "check.h"

bspn_device_options device;

static const char *device_name;

static void the_evaluator_names_its_device(void) {
    bspn_model *model = pair_model();
    bspn_evaluator *evaluator = evaluator_of(model);
    const char *name = bspn_evaluator_device(evaluator);
    CHECK(bspn_evaluator_device(evaluator) == name);
    OK(bspn_evaluator_set_model(evaluator, model));
    CHECK(strncmp(name, device_name, strlen(device_name)) == 0);
    bspn_evaluator_free(evaluator);
    bspn_model_free(model);
}

static void the_version_has_three_numbers(void) {
    unsigned major, minor, patch;
    CHECK(sscanf(bspn_version(), "%u.%u.%u", &major, &minor, &patch) == 3);
}

int main(int argc, char **argv) {
    device_name = argc == 2 ? argv[1] : "";
    bool is_cuda = strcmp(device_name, "cuda") == 0;
    if (!is_cuda && strcmp(device_name, "cpu") != 0) {
        fprintf(stderr, "the device must be cpu or cuda\n");
        return EXIT_FAILURE;
    }
    bspn_device_options_init(&device, sizeof device);
    device.device = is_cuda ? BSPN_DEVICE_CUDA : BSPN_DEVICE_CPU;

    RUN(the_version_has_three_numbers);
    RUN(the_evaluator_names_its_device);
    test_layers();
    test_matrices();
    test_queries();
    test_log_matmul();
    test_training();
    test_files();
    test_exchange();
    test_options();
    test_bad_input();
    test_histograms();
    test_schemas();
    test_tables();
    test_arrow();
    printf("all C tests passed on %s\n", device_name);
    return EXIT_SUCCESS;
}
