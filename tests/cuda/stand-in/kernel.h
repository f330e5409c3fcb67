// What a kernel needs from the scheduler.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)
namespace stand_in {

struct Dim3 {
    uint32_t x, y, z;
};
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;

struct Kernel {
    const char *name;
    uint32_t most_threads;
    size_t pass_size;
    void (*run_thread)(const void *pass, uint32_t first);
};

struct Registration {
    explicit Registration(const Kernel &kernel);
};

// Lanes write here, call `sync_warp` and then read. It stays valid until their next `sync_warp`.
union WarpExchange {
    uint64_t lanes[32];
    struct {
        double a[16][8], b[8][8][4];
    } tiles;
};
extern WarpExchange *warp_exchange;

// The least that any supported GPU allows a thread block.
constexpr int most_shared_bytes = 99 << 10;
extern uint32_t dynamic_shared_bytes;

// The running thread's asynchronous copies. One without a source makes zeros.
void start_copy(float *to, const float *from, uint32_t count);
void group_copies();
void wait_for_copies(uint32_t pending_groups);

void sync_block(int line);
void sync_warp(int line);

// Reports a fault, with the kernel and thread if one is running, and aborts.
[[noreturn]] void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

} // namespace stand_in
#pragma GCC visibility pop
