// A record is set and scored without allocating. This program counts the requests to glibc's allocator, which
// serves both C++ and the library.
#include "check.hpp"

#include <atomic>
#include <cerrno>

static std::atomic<size_t> requests;

#ifdef __GLIBC__
extern "C" {
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size) noexcept {
    return requests++, __libc_malloc(size);
}
void *calloc(size_t count, size_t size) noexcept {
    return requests++, __libc_calloc(count, size);
}
void *realloc(void *block, size_t size) noexcept {
    return requests++, __libc_realloc(block, size);
}
void *aligned_alloc(size_t alignment, size_t size) noexcept {
    return requests++, __libc_memalign(alignment, size);
}
int posix_memalign(void **block, size_t alignment, size_t size) noexcept {
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}
}
#endif

template <class Function> static size_t requests_of(Function function) {
    const size_t before = requests;
    function();
    return requests - before;
}

int main() {
#ifndef __GLIBC__
    std::puts("skipped: counting allocations needs glibc");
    return EXIT_SUCCESS;
#endif
    const Model model = model_of_pets();
    // The count sees both sides.
    CHECK(requests_of([&] { bspn_error_free(bspn_model_save(nullptr, nullptr)); }) > 0);
    CHECK(requests_of([&] { (void)model.variables(); }) > 0);

    Evaluator evaluator(model);
    Record record(model.schema());
    evaluator.log_likelihood(record);
    const auto allocates = [&](const char *name, auto value) {
        return 0 <
               requests_of([&] { CHECK(std::isfinite(evaluator.log_likelihood(record.set(name, value)))); });
    };
    CHECK(!allocates("kind", "cat"));
    CHECK(!allocates("kind", " a label that training never saw, and too long for a short string "));
    CHECK(!allocates("kind", "\xC3\xA9l\xC3\xA9phant"));
    CHECK(!allocates("weight", "4.25"));
    CHECK(!allocates("weight", 21));
    CHECK(!allocates("weight", 1e12));
    CHECK(!allocates("weight", "NA"));
    CHECK(!allocates("born", "2020-01-05"));
    CHECK(!allocates("postcode", 75001));
    CHECK(!allocates("is chipped at the vet", "true"));
    CHECK(!allocates("is chipped at the vet", false));
    CHECK(requests_of([&] { CHECK(!record.clear().has("id")); }) == 0);
}
