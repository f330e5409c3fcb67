// Runs the test that the argument names, which must leave the process's settings and threads as they were.
#include "check.h"
#include "process.h"

#include <dlfcn.h>

bspn_device_options device;

int main(int argc, char **argv) {
    void (*test)(void) = argc == 2 ? dlsym(RTLD_DEFAULT, argv[1]) : NULL;
    if (!test) {
        fprintf(stderr, "the argument must name a test\n");
        return EXIT_FAILURE;
    }
    Settings before = settings();
    bspn_device_options_init(&device, sizeof device);
    device.device = BSPN_DEVICE_CPU;
    device.threads = 3;
    test();
    require_settings(&before);
    await_threads(1);
    return EXIT_SUCCESS;
}
