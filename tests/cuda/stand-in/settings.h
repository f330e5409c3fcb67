// What the environment asks of the stand-in. It is read once, on first use.
#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include "kernel.h"

namespace stand_in {

enum class Fault {
    none,
    stub,
    old_driver,
    old_ptx,
    no_device,
    old_device,
    wrong_results,
    wrong_tensor_cores
};

struct Settings {
    bool reverse;
    Fault fault;
    size_t capacity;
};

// The position of a variable's value among `choices`; 0 if it is unset or empty.
inline int choice(const char *variable, std::initializer_list<std::string_view> choices) {
    const char *value = getenv(variable);
    if (!value || !*value) return 0;
    for (const auto &candidate : choices)
        if (candidate == value) return int(&candidate - choices.begin());
    fail("%s cannot be '%s'", variable, value);
}

inline size_t byte_count(const char *variable, size_t fallback) {
    const char *value = getenv(variable);
    if (!value || !*value) return fallback;
    char *end;
    const size_t bytes = strtoull(value, &end, 10);
    if (*end) fail("%s cannot be '%s'", variable, value);
    return bytes;
}

inline const Settings &settings() {
    static const Settings settings{
        choice("CUDA_STAND_IN_ORDER", {"forward", "reverse"}) == 1,
        Fault(choice("CUDA_STAND_IN_FAULT", {"none", "stub", "old-driver", "old-ptx", "no-device",
                                             "old-device", "wrong-results", "wrong-tensor-cores"})),
        byte_count("CUDA_STAND_IN_MEMORY", size_t{4} << 30),
    };
    return settings;
}

} // namespace stand_in
