#pragma once

#define KERNEL(name, threads) SHARING_KERNEL(name, threads, 1)

struct Pass {
    const float *in;
    float *out;
    bool faulty; // Whether the kernel commits its planted fault.
};
