#include "pg/generator/citus.h"

namespace idgen {
namespace {

// Null if Citus is not installed. DROP EXTENSION may be under way, hence the "try".
Relation open_catalog(const char* name) {
    const Oid relid = get_relname_relid(name, PG_CATALOG_NAMESPACE);
    return OidIsValid(relid) ? try_table_open(relid, AccessShareLock) : nullptr;
}

// A copy, or null if the table is empty.
HeapTuple first_row(Relation table, Snapshot snapshot) {
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, snapshot, 0, nullptr);
    HeapTuple row = heap_copytuple(systable_getnext(scan));
    systable_endscan(scan);
    return row;
}

bool serves_another_node() { return std::string_view(application_name).starts_with("citus_"); }

CitusNode classify(HeapTuple local_group, bool knows_nodes) {
    // The table is empty between pg_upgrade and citus_finish_pg_upgrade().
    if (local_group == nullptr)
        return {CitusRole::unsynced, 0};
    const int group = *reinterpret_cast<const int32*>(GETSTRUCT(local_group));
    if (group != 0)
        return {CitusRole::worker, group};
    if (knows_nodes)
        return {CitusRole::coordinator, 0};

    // A worker whose metadata was cleared has the catalogs of a fresh installation, and to its own
    // clients it is one: they see no distributed table. Rows reach its Citus shards only in
    // statements from other nodes.
    return {serves_another_node() ? CitusRole::unsynced : CitusRole::standalone, 0};
}

}  // namespace

CitusNode read_citus_node() {
    Relation groups = open_catalog("pg_dist_local_group");
    if (groups == nullptr)
        return {CitusRole::absent, 0};
    Relation nodes = open_catalog("pg_dist_node");
    if (nodes == nullptr)
        elog(ERROR, "Citus has no table \"pg_dist_node\"");

    // One fresh snapshot serves both tables. With two, a worker that joins in between would show
    // group 0 and a list of nodes, as the coordinator does.
    Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(RelationGetRelid(groups)));
    const CitusNode node =
        classify(first_row(groups, snapshot), first_row(nodes, snapshot) != nullptr);
    UnregisterSnapshot(snapshot);
    table_close(nodes, AccessShareLock);
    table_close(groups, AccessShareLock);
    return node;
}

}  // namespace idgen
