// The first thread that can run always does (the last, in reverse order), until it waits or ends. So
// a thread gets as far ahead of the others as the barriers allow, and a missing one changes the result.
// A thread keeps a fiber only while it waits: a kernel without barriers is a plain loop on one stack.
#include "scheduler.h"

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <map>
#include <pthread.h>
#include <utility>
#include <vector>

#include "fiber.h"
#include "memory.h"
#include "settings.h"

namespace stand_in {

Dim3 threadIdx, blockIdx, blockDim, gridDim;
WarpExchange *warp_exchange;
uint32_t dynamic_shared_bytes;

namespace {

constexpr uint32_t warp_size = 32, max_warps = 32;

struct Barrier {
    uint32_t arrived;
    int line;

    void arrive(int at) {
        if (arrived++ > 0 && at != line) fail("threads diverged: they wait at lines %d and %d", line, at);
        line = at;
    }
};

struct Warp {
    uint32_t live, ready; // A bit for each lane.
    Barrier barrier;
    // Taken in turns, so that a lane that runs ahead overwrites nothing that another has yet to read.
    WarpExchange exchanges[2];
    bool turn;
};

struct Launch {
    const Kernel *kernel;
    const void *pass;
    uint32_t first;
    bool reverse;
    uint64_t blocks_started;
    pthread_t host_thread;
} launch;

struct Block {
    uint32_t live_threads;
    uint32_t ready_warps; // A bit for each warp with a ready lane.
    Barrier barrier;
    Warp warps[max_warps];
    Fiber *suspended[max_warps * warp_size];
} block;

Fiber host, *running;
// Never destroyed: a host may still be launching while the process exits.
auto &idle_fibers = *new std::vector<Fiber *>;

std::map<std::string_view, Kernel> &kernels() {
    static auto &kernels = *new std::map<std::string_view, Kernel>;
    return kernels;
}

uint32_t warp_count() {
    return (blockDim.x + warp_size - 1) / warp_size;
}

uint32_t first_in_order(uint32_t bits) {
    return launch.reverse ? 31 - __builtin_clz(bits) : __builtin_ctz(bits);
}

void wake(uint32_t index) {
    Warp &warp = block.warps[index];
    warp.ready = warp.live;
    block.ready_warps |= uint32_t(warp.live != 0) << index;
}

bool start_next_block() {
    const uint64_t blocks = uint64_t{gridDim.x} * gridDim.y * gridDim.z;
    if (launch.blocks_started == blocks) return false;
    const uint64_t started = launch.blocks_started++;
    const uint64_t index = launch.reverse ? blocks - 1 - started : started;
    blockIdx = {uint32_t(index % gridDim.x), uint32_t(index / gridDim.x % gridDim.y),
                uint32_t(index / gridDim.x / gridDim.y)};
    block.live_threads = blockDim.x;
    for (uint32_t warp = 0; warp < warp_count(); warp++) {
        const uint32_t lanes = blockDim.x - warp * warp_size;
        block.warps[warp].live = lanes >= warp_size ? ~0u : (1u << lanes) - 1;
        wake(warp);
    }
    return true;
}

// As on a GPU, threads that have ended are not waited for.
void open_block_barrier_if_full() {
    if (block.barrier.arrived == 0 || block.barrier.arrived < block.live_threads) return;
    block.barrier.arrived = 0;
    for (uint32_t warp = 0; warp < warp_count(); warp++) wake(warp);
}

[[noreturn]] void report_deadlock() {
    uint32_t warp = 0;
    while (block.warps[warp].barrier.arrived == 0) warp++;
    const Barrier &barrier = block.warps[warp].barrier;
    fail("deadlock: only %u lanes of warp %u reached line %d", barrier.arrived, warp, barrier.line);
}

// Makes the next ready thread current. Returns its fiber, or null if it has yet to start.
Fiber *take_next_thread() {
    if (block.ready_warps == 0) report_deadlock();
    const uint32_t index = first_in_order(block.ready_warps);
    Warp &warp = block.warps[index];
    const uint32_t lane = first_in_order(warp.ready);
    warp.ready &= ~(1u << lane);
    if (warp.ready == 0) block.ready_warps &= ~(1u << index);
    threadIdx.x = index * warp_size + lane;
    warp_exchange = &warp.exchanges[warp.turn];
    return std::exchange(block.suspended[threadIdx.x], nullptr);
}

void switch_to(Fiber *next) {
    if (next != running) std::exchange(running, next)->switch_to(*next);
}

// The body of every fiber: runs the current thread, and then any that follow it unstarted.
void run_threads() {
    for (;;) {
        launch.kernel->run_thread(launch.pass, launch.first);
        block.warps[threadIdx.x / warp_size].live &= ~(1u << threadIdx.x % warp_size);
        block.live_threads--;
        open_block_barrier_if_full();

        const bool more = block.live_threads > 0 || start_next_block();
        if (Fiber *next = more ? take_next_thread() : &host) {
            idle_fibers.push_back(running);
            switch_to(next);
        }
    }
}

Fiber *take_idle_fiber() {
    if (idle_fibers.empty()) return new Fiber(run_threads);
    Fiber *fiber = idle_fibers.back();
    idle_fibers.pop_back();
    return fiber;
}

void suspend() {
    block.suspended[threadIdx.x] = running;
    Fiber *next = take_next_thread();
    switch_to(next ? next : take_idle_fiber());
}

bool inside_kernel() {
    return launch.kernel && pthread_equal(launch.host_thread, pthread_self());
}

struct sigaction hosts_fault_handler;

void on_segmentation_fault(int, siginfo_t *info, void *) {
    if (inside_kernel()) fail("illegal address %p", info->si_addr);
    sigaction(SIGSEGV, &hosts_fault_handler, nullptr); // The instruction faults again, into that.
}

} // namespace

void sync_block(int line) {
    block.barrier.arrive(line);
    open_block_barrier_if_full();
    suspend();
}

void sync_warp(int line) {
    const uint32_t index = threadIdx.x / warp_size;
    Warp &warp = block.warps[index];
    warp.barrier.arrive(line);
    if (warp.barrier.arrived == warp_size) {
        warp.barrier.arrived = 0;
        warp.turn = !warp.turn;
        wake(index);
    }
    suspend();
}

void run_grid(const Kernel &kernel, const Grid &grid, const void *pass, uint32_t first) {
    poison_shared_memory();
    launch = {&kernel, pass, first, settings().reverse, 0, pthread_self()};
    gridDim = grid.blocks;
    blockDim = {grid.threads, 1, 1};
    dynamic_shared_bytes = grid.shared_bytes;
    start_next_block();
    take_next_thread();
    running = &host;
    switch_to(take_idle_fiber());
    launch.kernel = nullptr;
}

Registration::Registration(const Kernel &kernel) {
    kernels().emplace(kernel.name, kernel);
}

const Kernel *find_kernel(const char *name) {
    const auto found = kernels().find(name);
    return found == kernels().end() ? nullptr : &found->second;
}

void report_illegal_addresses() {
    struct sigaction action = {};
    action.sa_sigaction = on_segmentation_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &hosts_fault_handler);
}

void fail(const char *format, ...) {
    fputs("CUDA stand-in: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (inside_kernel())
        fprintf(stderr, " (kernel %s, block %u,%u, thread %u)", launch.kernel->name, blockIdx.x, blockIdx.y,
                threadIdx.x);
    fputc('\n', stderr);
    abort();
}

} // namespace stand_in
