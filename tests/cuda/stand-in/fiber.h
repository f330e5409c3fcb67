// A stack that can be suspended and resumed.
#pragma once

#include <cstddef>

#if defined(__x86_64__) && !defined(STAND_IN_UCONTEXT)
#define STAND_IN_X86_SWITCH
#else
#include <ucontext.h>
#endif

namespace stand_in {

class Fiber {
  public:
    // Stands for the caller's own stack.
    Fiber() = default;
    // A new stack, kept for the life of the process. `body` never returns.
    explicit Fiber(void (*body)());
    Fiber(const Fiber &) = delete;

    // Suspends this fiber, which is the one running, until another switches to it.
    void switch_to(Fiber &next);

  private:
    static void start();
    static void finish_switch(void *fake_stack);

#ifdef STAND_IN_X86_SWITCH
    void *stack_pointer = nullptr;
#else
    ucontext_t context;
#endif
    void (*body)() = nullptr;
    const void *stack = nullptr;
    size_t stack_size = 0;
};

} // namespace stand_in
