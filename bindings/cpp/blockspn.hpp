#pragma once

#include <blockspn.h>

namespace blockspn {

// The library's version, such as "0.1.0".
inline const char *version() noexcept {
    return bspn_version();
}

} // namespace blockspn
