// Stands before glibc's allocator and pthread_create, to count and to refuse.
#ifndef HEAP_H
#define HEAP_H

#include <stddef.h>

extern struct Heap {
    _Atomic size_t live;
    // The most that was live. A block that is freed before anything else happens was only asked about.
    _Atomic size_t peak;
    // A request that would take `live` above this is refused.
    _Atomic size_t cap;
    // The least cap that would have granted one of the refused requests.
    _Atomic size_t least_wanted;
    // How many more threads may start.
    _Atomic size_t threads_left;
} heap;

#endif
