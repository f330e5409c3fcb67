// Runs a kernel's threads on the calling thread, one block at a time.
#pragma once

#include "kernel.h"

namespace stand_in {

// The kernel compiled into this library under `name`, or null.
const Kernel *find_kernel(const char *name);

struct Grid {
    Dim3 blocks;
    uint32_t threads, shared_bytes;
};

void run_grid(const Kernel &kernel, const Grid &grid, const void *pass, uint32_t first);

// Makes a kernel's segmentation fault name the kernel and thread.
void report_illegal_addresses();

} // namespace stand_in
