// Loads, uses and unloads the library again and again: reload LIBRARY cpu|cuda
#include "heap.h"
#include "process.h"

#include <blockspn.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))
#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

enum { ROWS = 1000, COLUMNS = 8 };

static const char *path;
static bool is_cuda;

static void fail(const char *condition, int line) {
    fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, line, condition);
    exit(EXIT_FAILURE);
}

static bool is_loaded(void) {
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    return library && dlclose(library) == 0;
}

static void *load_train_and_unload(void *unused) {
    static uint8_t cells[ROWS * COLUMNS];
    for (size_t i = 0; i < sizeof cells; i++) cells[i] = i / COLUMNS % 2;
    size_t threads = status_of("Threads:");
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);

    bspn_matrix data = CALL(bspn_row_major)(cells, BSPN_U8, is_cuda ? 4 : ROWS, is_cuda ? 2 : COLUMNS);
    bspn_variable variables[COLUMNS];
    bspn_device_options device;
    CALL(bspn_device_options_init)(&device, sizeof device);
    device.device = is_cuda ? BSPN_DEVICE_CUDA : BSPN_DEVICE_CPU;
    device.threads = 3;
    bspn_model *start, *trained, *loaded;
    bspn_trainer *trainer;
    double before, after;
    CHECK(!CALL(bspn_infer_variables)(&data, variables, COLUMNS));
    CHECK(!CALL(bspn_model_new)(variables, data.cols, NULL, NULL, &start));
    CHECK(!CALL(bspn_trainer_new)(start, &data, NULL, &device, &trainer));
    CHECK(!CALL(bspn_trainer_accumulate)(trainer, &data, NULL, &before));
    CHECK(!CALL(bspn_trainer_update)(trainer, 1));
    CHECK(!CALL(bspn_trainer_accumulate)(trainer, &data, NULL, &after));
    CHECK(after > before && (is_cuda || status_of("Threads:") > threads));
    CHECK(!CALL(bspn_trainer_model)(trainer, &trained));
    CHECK(!CALL(bspn_model_save)(trained, "reloaded.bspn") &&
          !CALL(bspn_model_load)("reloaded.bspn", &loaded));
    CALL(bspn_trainer_free)(trainer);
    CALL(bspn_model_free)(start), CALL(bspn_model_free)(trained), CALL(bspn_model_free)(loaded);

    // What threads, saving and a GPU leave behind lasts as long as the process, and so must its code.
    CHECK(dlclose(library) == 0 && is_loaded());
    await_threads(threads);
    return unused;
}

static pthread_key_t first_free_key(void) {
    pthread_key_t key;
    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_key_delete(key) == 0);
    return key;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    path = argv[1], is_cuda = strcmp(argv[2], "cuda") == 0;
    Settings before = settings();
    pthread_key_t key = 0;
    size_t at_start = heap.live, settled = 0, settled_kb = 0;
    for (int round = 0; round < (is_cuda ? 6 : 100); round++) {
        // The first rounds fill glibc's caches of stacks and of loaded objects.
        if (round == 4) settled = heap.live, settled_kb = status_of("VmRSS:"), key = first_free_key();
        if (round % 2 == 0) {
            load_train_and_unload(NULL);
            continue;
        }
        // A thread that ends after dlclose must have no destructor left in the library.
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, load_train_and_unload, NULL) == 0 &&
              pthread_join(thread, NULL) == 0);
        await_threads(1);
    }
    // The least leak, of 24 bytes a round, would come to more.
    CHECK(heap.live < settled + 2000);
    CHECK(is_cuda || (heap.live < at_start + (128 << 10) && first_free_key() == key));
    CHECK(status_of("VmRSS:") < settled_kb + (16 << 10));
    require_settings(&before);
    return EXIT_SUCCESS;
}
