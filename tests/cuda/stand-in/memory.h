// Device, pinned and shared memory, arranged so that misuse shows.
#pragma once

#include <cstddef>
#include <map>

namespace stand_in {

// Every allocation starts as poison (NaN, or -1) and lies between guard pages. It touches the upper
// guard, to within 16 bytes, or in reverse order the lower one; writes to the padding show when it is freed.
class Heap {
  public:
    // Null if the host has no memory.
    void *allocate(size_t size);
    // False unless `start` is an allocation's.
    bool free(void *start);

    // Whether the range lies within one allocation.
    bool holds(const void *start, size_t size) const;
    size_t allocations() const { return sizes.size(); }
    size_t bytes() const { return total; }

  private:
    std::map<const char *, size_t> sizes;
    size_t total = 0;
};

// Poisons every `__shared__` variable, or what an earlier launch left might pass for the right value.
void poison_shared_memory();

} // namespace stand_in
