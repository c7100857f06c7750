// What the fuzzers share. Each defines fuzz(), and is one program with this entry point.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

void fuzz(std::string_view input);

inline void require(bool holds) {
    if (!holds)
        std::abort();
}

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    fuzz({reinterpret_cast<const char*>(data), size});
    return 0;
}
