// The protocol of an import.
//
// Until the import is finished, the source has the authoritative rows. The shards' tables are only
// a copy, which an embargo keeps clients from changing, and which any run may correct or empty.
// Finishing seals the source's tables, copies the last changes, waits for the nodes' standbys, and
// releases the nodes. The first node's release decides it. From then on the shards have the
// authoritative rows, and no run writes to them.
//
// marks.h describes what is stored on the nodes, barrier.h the seal and the embargo, and sync.h the
// copying.
#pragma once

#include "ctl/import/import.h"

namespace idgen::ctl {

void run_import(const Import& import, bool finish);
void abort_import(const Fleet& fleet, Db& source);

}  // namespace idgen::ctl
