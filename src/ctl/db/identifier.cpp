#include "ctl/db/identifier.h"

#include <cstdio>

namespace idgen::ctl {

std::string fit_identifier(const std::string& stem, const std::string& suffix) {
    if (stem.size() + suffix.size() <= max_identifier) {
        return stem + suffix;
    }
    uint32_t hash = 2166136261U;  // FNV-1a; names made with it are stored, so it cannot change
    for (const char byte : stem) {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
    }
    std::array<char, 16> digits{};
    (void)std::snprintf(digits.data(), digits.size(), "_%08x", hash);
    const std::string tail = digits.data() + suffix;
    size_t keep = max_identifier - tail.size();
    while (keep > 0 && (static_cast<unsigned char>(stem[keep]) & 0xC0U) == 0x80U) {
        keep--;  // not inside a UTF-8 character
    }
    return stem.substr(0, keep) + tail;
}

}  // namespace idgen::ctl
