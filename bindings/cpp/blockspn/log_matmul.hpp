// Products of matrices of logarithms.
#pragma once

#include "calls.hpp"

#include <string>

namespace blockspn {

// out[i] = log(exp(a[i]) exp(b[i])) for i < batch, where a[i] is m x k and b[i] is k x n.
inline void log_matmul(Span<const float> a, Span<const float> b, Span<float> out, size_t batch, size_t m,
                       size_t k, size_t n, uint32_t transpose = 0, size_t threads = 0) {
    const auto require = [batch](const char *name, size_t length, size_t rows, size_t cols) {
        // In floating point, which cannot wrap around.
        if (static_cast<double>(length) ==
            static_cast<double>(batch) * static_cast<double>(rows) * static_cast<double>(cols))
            return;
        throw detail::wrong_length(name, length,
                                   std::to_string(batch) + " x " + std::to_string(rows) + " x " +
                                       std::to_string(cols));
    };
    require("a", a.size(), m, k);
    require("b", b.size(), k, n);
    require("out", out.size(), m, n);
    detail::check(bspn_log_matmul(a.data(), b.data(), out.data(), batch, m, k, n, transpose, threads));
}

} // namespace blockspn
