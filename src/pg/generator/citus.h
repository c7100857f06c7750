// What this database is to Citus, read from Citus's catalogs without its headers or its library.
#pragma once

#include "pg/server/server.h"

namespace idgen {

enum class CitusRole : std::uint8_t {
    absent,       // the extension is not installed
    standalone,   // installed, with no sign of a cluster
    unsynced,     // in a cluster, but without the metadata that gives its group
    coordinator,  // group 0
    worker,
};

struct CitusNode {
    CitusRole role;
    int group;  // of a coordinator or a worker

    bool operator==(const CitusNode&) const = default;
};

CitusNode read_citus_node();

}  // namespace idgen
