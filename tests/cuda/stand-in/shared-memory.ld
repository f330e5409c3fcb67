/* The kernels' only static variables are their __shared__ ones. Gathers them, to be poisoned. */
SECTIONS {
    .shared_memory : {
        HIDDEN(shared_memory_begin = .);
        *kernels.o(.bss .bss.*)
        HIDDEN(shared_memory_end = .);
    }
} INSERT BEFORE .bss;
