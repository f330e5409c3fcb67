#pragma once

struct Pass {
    const float *in;
    float *out;
    bool faulty; // Whether the kernel commits its planted fault.
};
