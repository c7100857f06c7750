// Whether the databases at hand are one fleet, or some are copies of another fleet's nodes.
//
// A copy has its original's map, and a physical copy has its name and every identifier too. So
// nothing that is stored can tell the two apart. The test is where the addresses lead: a database
// is a node if the address in its own map, and in the maps of the other nodes, leads to that very
// database.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

// What an address leads to, compared with the database that is expected there.
enum class Answer {
    same,      // that very database
    namesake,  // another primary, which has the node's name
    none,      // nothing, a standby, or a database that is not the node
};

Answer probe_address(const NodeEntry& address, Db& expected, const Settings& settings);

// A reason to suspect that a change would reach databases that the user did not mean to change.
struct Doubt {
    enum class Kind {
        copy,
        standby,   // -d names a standby of a node
        unlisted,  // some node's map lacks the node that -d names
    };
    Kind kind;
    std::string node;  // the name that is in doubt
    std::string message;
    std::string advice;
};

// Checks that the database that -d names is the one that its own map leads to.
std::vector<Doubt> entry_doubts(const Fleet& fleet);

// Checks that the other nodes' maps lead to the same databases. This opens a connection only for an
// address that is spelled differently.
std::vector<Doubt> map_doubts(const Fleet& fleet);

// The doubts of Kind::copy from both checks, for the commands that only report.
std::vector<Doubt> signs_of_copies(const Fleet& fleet);

// Refuses with the first doubt, if there is any.
void refuse_doubts(const std::vector<Doubt>& doubts);

constexpr const char* detach_advice =
    "To make copies of the nodes a fleet of their own, run \"idgenctl detach\".";

}  // namespace idgen::ctl
