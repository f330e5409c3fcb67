#include "support.h"

bspn_device_options device;

int main(void) {
    bspn_device_options_init(&device, sizeof device);
    device.device = BSPN_DEVICE_CPU;
    device.threads = 1;

    test_saving();
    test_frozen_file();
    test_limits();
    test_text();
    printf("all file tests passed\n");
    return EXIT_SUCCESS;
}
