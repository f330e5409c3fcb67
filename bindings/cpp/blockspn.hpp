// blockspn for C++17. A function here does what its namesake in blockspn.h does, and throws Error where that
// returns one. Enumerations are the BSPN_* constants.
#pragma once

#include "blockspn/builder.hpp"
#include "blockspn/evaluator.hpp"
#include "blockspn/log_matmul.hpp"
#include "blockspn/training.hpp"
