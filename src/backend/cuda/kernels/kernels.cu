// The one translation unit. `tests/cuda/ptx` compiles it to kernels.ptx, which the library embeds.
#include "cells.cuh"
#include "leaves.cuh"
#include "parts.cuh"
#include "priors.cuh"
#include "results.cuh"
#include "sums.cuh"
#include "tally.cuh"
#include "update.cuh"
