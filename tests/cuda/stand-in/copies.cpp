// Asynchronous copies to shared memory. Each spoils its destination at once and arrives only when it is
// waited for, so a missing wait or barrier changes the result.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernel.h"

namespace stand_in {

namespace {

struct Copy {
    float *to;
    const float *from;
    uint32_t count;
    uint64_t group;
};

struct ThreadsCopies {
    std::vector<Copy> pending;
    uint64_t groups = 0;
};

// Never destroyed: a host may still be launching while the process exits.
ThreadsCopies *const threads = new ThreadsCopies[1024];

} // namespace

void start_copy(float *to, const float *from, uint32_t count) {
    if ((uintptr_t(to) | uintptr_t(from)) % (count * sizeof(float)) != 0) fail("misaligned copy");
    std::fill_n(to, count, NAN);
    ThreadsCopies &own = threads[threadIdx.x];
    own.pending.push_back({to, from, count, own.groups});
}

void group_copies() {
    threads[threadIdx.x].groups++;
}

void wait_for_copies(uint32_t pending_groups) {
    ThreadsCopies &own = threads[threadIdx.x];
    auto copy = own.pending.begin();
    for (; copy != own.pending.end() && copy->group + pending_groups < own.groups; ++copy) {
        for (uint32_t i = 0; i < copy->count; i++) copy->to[i] = copy->from ? copy->from[i] : 0;
    }
    own.pending.erase(own.pending.begin(), copy);
}

} // namespace stand_in
