#include "memory.h"

#include <algorithm>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

#include "settings.h"

// Defined by shared-memory.ld.
extern "C" char shared_memory_begin[], shared_memory_end[];

namespace stand_in {
namespace {

constexpr char poison = '\xff';
// Wide enough that an index off by a whole row still lands in it.
constexpr size_t guard_size = 1 << 20;

size_t round_up(size_t size, size_t step) {
    return (size + step - 1) / step * step;
}

// The accessible pages of an allocation, and where in them it starts.
struct Placement {
    size_t span, offset;

    explicit Placement(size_t size)
        : span(round_up(size, getpagesize())), offset(settings().reverse ? 0 : span - round_up(size, 16)) {}
};

bool untouched(const char *begin, const char *end) {
    return std::all_of(begin, end, [](char byte) { return byte == poison; });
}

} // namespace

void *Heap::allocate(size_t size) {
    const auto [span, offset] = Placement(size);
    void *mapping = mmap(nullptr, span + 2 * guard_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    char *pages = static_cast<char *>(mapping) + guard_size;
    if (mprotect(pages, span, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping, span + 2 * guard_size);
        return nullptr;
    }
    memset(pages, poison, span);
    sizes[pages + offset] = size;
    total += size;
    return pages + offset;
}

bool Heap::free(void *start) {
    const auto entry = sizes.extract(static_cast<char *>(start));
    if (!entry) return false;
    const size_t size = entry.mapped();
    const auto [span, offset] = Placement(size);
    char *pages = static_cast<char *>(start) - offset;
    if (!untouched(pages, pages + offset) || !untouched(pages + offset + size, pages + span))
        fail("something wrote just outside an allocation of %zu bytes", size);
    munmap(pages - guard_size, span + 2 * guard_size);
    total -= size;
    return true;
}

bool Heap::holds(const void *start, size_t size) const {
    const char *first = static_cast<const char *>(start);
    const auto after = sizes.upper_bound(first);
    if (after == sizes.begin()) return false;
    const auto [base, length] = *std::prev(after);
    return size <= length && size_t(first - base) <= length - size;
}

// Not memset, which AddressSanitizer would stop at the red zones between the variables.
__attribute__((no_sanitize("address", "undefined"),
               optimize("no-tree-loop-distribute-patterns", "vect-cost-model=dynamic"))) void
poison_shared_memory() {
    for (char *byte = shared_memory_begin; byte != shared_memory_end; byte++) *byte = poison;
}

} // namespace stand_in
