#include "fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include "kernel.h"

#ifdef STAND_IN_X86_SWITCH
// swapcontext would make a system call for every switch.
extern "C" void stand_in_switch_stack(void **save, void *load);
asm(R"(
    .pushsection .text
    .globl stand_in_switch_stack
    .hidden stand_in_switch_stack
stand_in_switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");
#endif

namespace stand_in {
namespace {

constexpr size_t stack_bytes = 256 << 10, guard_bytes = 64 << 10;

Fiber *leaving, *entering;

} // namespace

Fiber::Fiber(void (*body)()) : body(body) {
    char *base = static_cast<char *>(
        mmap(nullptr, guard_bytes + stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0));
    if (base == MAP_FAILED || mprotect(base + guard_bytes, stack_bytes, PROT_READ | PROT_WRITE) != 0)
        fail("no memory for a thread's stack");
    base += guard_bytes;
    // Stacks that all end on a page boundary would compete for the same cache sets.
    static size_t created;
    stack = base;
    stack_size = stack_bytes - created++ % 64 * 320;

#ifdef STAND_IN_X86_SWITCH
    void **top = reinterpret_cast<void **>(base + stack_size);
    top[-2] = reinterpret_cast<void *>(start); // Where `ret` goes, with the stack aligned as after a call.
    stack_pointer = top - 2 - 6;
#else
    getcontext(&context);
    context.uc_stack.ss_sp = base;
    context.uc_stack.ss_size = stack_size;
    makecontext(&context, start, 0);
#endif
}

void Fiber::start() {
    finish_switch(nullptr);
    entering->body();
}

void Fiber::switch_to(Fiber &next) {
    leaving = this;
    entering = &next;
    void *fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&fake_stack, next.stack, next.stack_size);
#endif
#ifdef STAND_IN_X86_SWITCH
    stand_in_switch_stack(&stack_pointer, next.stack_pointer);
#else
    swapcontext(&context, &next.context);
#endif
    finish_switch(fake_stack);
}

void Fiber::finish_switch([[maybe_unused]] void *fake_stack) {
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack, &leaving->stack_size);
#endif
}

} // namespace stand_in
