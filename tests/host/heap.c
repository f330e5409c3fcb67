#include "heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

struct Heap heap = {.cap = SIZE_MAX, .least_wanted = SIZE_MAX, .threads_left = SIZE_MAX};

static void *_Atomic latest;

static void note_peak(void) {
    if (heap.live > heap.peak) heap.peak = heap.live;
}

static bool grants(size_t size) {
    note_peak();
    size_t wanted = heap.live + size;
    if (wanted <= heap.cap) return true;
    if (wanted < heap.least_wanted) heap.least_wanted = wanted;
    errno = ENOMEM;
    return false;
}

static void *counted(void *block) {
    heap.live += malloc_usable_size(block);
    return latest = block;
}

void *malloc(size_t size) {
    return grants(size) ? counted(__libc_malloc(size)) : NULL;
}

void *calloc(size_t count, size_t size) {
    return grants(count * size) ? counted(__libc_calloc(count, size)) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size) {
    return grants(size) ? counted(__libc_memalign(alignment, size)) : NULL;
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

void *realloc(void *block, size_t size) {
    size_t before = malloc_usable_size(block);
    if (size > before && !grants(size - before)) return NULL;
    void *moved = __libc_realloc(block, size);
    if (moved || size == 0) heap.live -= before;
    return counted(moved);
}

void free(void *block) {
    if (block != latest) note_peak();
    heap.live -= malloc_usable_size(block);
    __libc_free(block);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *user) {
    if (heap.threads_left == 0) return EAGAIN;
    heap.threads_left--;
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attributes, body, user);
}
