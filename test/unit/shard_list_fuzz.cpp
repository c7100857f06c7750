// Any text is either refused, or a list of shards that survives printing.
#include <string>

#include "ctl/fleet/shard_names.h"
#include "ctl/util/error.h"
#include "fuzz.h"

using namespace idgen::ctl;

void fuzz(std::string_view input) {
    std::set<int> shards;
    try {
        shards = parse_shards(std::string(input));
    } catch (const Error& error) {
        require(error.code == Exit::usage);
        return;
    }
    require(parse_shards(shard_ranges({shards.begin(), shards.end()})) == shards);
}
