// Release numbers, of the extension and of idgenctl alike.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

using Version = std::array<int, 3>;

// Text that does not begin with a number counts as 0.0.0.
Version parse_version(const std::string& text);

// The release that this idgenctl belongs to, such as "1.1.0".
const char* own_version();

}  // namespace idgen::ctl
