// The pieces of any dump add up to the dump, and are of the same kinds however it arrives.
#include <string>

#include "ctl/copy/dump_reader.h"
#include "fuzz.h"

using namespace idgen::ctl;

namespace {

// A letter for the kind of each byte.
std::string kinds(std::string_view dump, size_t chunk) {
    size_t at = 0;
    DumpReader reader([&] {
        const std::string_view next = dump.substr(at, chunk);
        at += next.size();
        return std::string(next);
    });
    std::string joined;
    std::string letters;
    for (auto piece = reader.next(); piece.kind != DumpReader::Kind::end; piece = reader.next()) {
        joined += piece.text;
        letters.append(piece.text.size(), static_cast<char>(piece.kind));
    }
    require(joined == dump);
    return letters;
}

}  // namespace

void fuzz(std::string_view input) {
    for (const char* start : {"", "-- Data for Name: t\nCOPY t FROM stdin;\n"}) {
        const std::string dump = start + std::string(input);
        require(kinds(dump, 1 + input.size() % 5) == kinds(dump, dump.size() + 1));
    }
}
