// The versions of TLS, as the configuration names them.
#pragma once

#include "lib/base/names.hpp"

namespace waypost {

enum class TlsVersion { v1_0, v1_1, v1_2, v1_3 };
constexpr auto names_of(TlsVersion) {
    return words("1.0", "1.1", "1.2", "1.3");
}

}  // namespace waypost
