#include "pg/server/catalog.h"

namespace idgen {
namespace {

struct Watched {
    const char* name;
    Oid relid;
};

std::array<Watched, 12> watched;

// debug_discard_caches announces that everything has changed at each lock that is taken, so no
// reading would ever count as current. The server's count of messages, which a real overflow of its
// queue raises too, tells when nothing can have changed.
bool is_real_reset() {
    static uint64 messages_seen;
    const uint64 before = messages_seen;
    messages_seen = SharedInvalidMessageCounter;
    return debug_discard_caches == 0 || messages_seen != before;
}

void on_invalidation(Datum /*unused*/, Oid relid) {
    if (relid == InvalidOid ? is_real_reset()
                            : std::ranges::count(watched, relid, &Watched::relid) > 0)
        ++catalog_version;
}

}  // namespace

Oid extension_schema() {
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("idgen"));
    Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
    // No index: in a new session, opening one takes longer than scanning this small table.
    SysScanDesc scan = systable_beginscan(extensions, InvalidOid, false, nullptr, 1, &key);
    HeapTuple tuple = systable_getnext(scan);
    if (tuple == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("extension \"idgen\" does not exist"));
    const Oid schema = reinterpret_cast<Form_pg_extension>(GETSTRUCT(tuple))->extnamespace;
    systable_endscan(scan);
    table_close(extensions, AccessShareLock);
    return schema;
}

Oid private_schema() { return get_namespace_oid("idgen_private", false); }

// Not RangeVarGetRelid(): a role that only inserts needs no USAGE on the extension's schema.
Oid own_relation(const char* name, LOCKMODE mode, Oid (*schema)()) {
    Oid locked = InvalidOid;
    for (;;) {
        const Oid relid = get_relname_relid(name, schema());
        if (relid == InvalidOid)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                    errmsg("relation \"%s\" of extension \"idgen\" does not exist", name));
        if (relid == locked)
            break;
        // The extension may be dropped and made again while this waits, so look once more.
        LockRelationOid(relid, mode);
        locked = relid;
    }

    auto* entry = std::ranges::find_if(watched, [name](const Watched& candidate) {
        return candidate.name == nullptr || strcmp(candidate.name, name) == 0;
    });
    if (entry == watched.end())
        elog(ERROR, "too many watched relations");
    *entry = {name, locked};
    return locked;
}

Oid private_sequence(const char* name, LOCKMODE mode) {
    const Oid relid = get_relname_relid(name, private_schema());
    if (relid == InvalidOid)
        return InvalidOid;
    LockRelationOid(relid, mode);
    if (get_rel_relkind(relid) == RELKIND_SEQUENCE)
        return relid;
    UnlockRelationOid(relid, mode);
    return InvalidOid;
}

TransactionId row_version_in(SysCacheIdentifier cache, Oid object) {
    HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(object));
    if (tuple == nullptr)
        return InvalidTransactionId;
    const TransactionId xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
    ReleaseSysCache(tuple);
    return xmin;
}

bool is_subscribed(Oid relid) {
    CatCList* rows = SearchSysCacheList1(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(relid));
    const bool found = rows->n_members > 0;
    ReleaseSysCacheList(rows);
    return found;
}

void watch_catalog() { CacheRegisterRelcacheCallback(on_invalidation, 0); }

}  // namespace idgen
