// Making names that fit in PostgreSQL's identifiers.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// PostgreSQL's longest identifier, in bytes.
constexpr size_t max_identifier = 63;

// Returns stem + suffix. If that is too long for an identifier, the end of the stem is replaced
// with a hash.
std::string fit_identifier(const std::string& stem, const std::string& suffix = {});

}  // namespace idgen::ctl
