// Reads the extension's small tables as the server reads its catalogs.
#pragma once

#include "pg/server/server.h"

namespace idgen {

// Gives a row's values by their columns' numbers.
struct Row {
    HeapTuple tuple;
    Relation table;

    bool is_null(int column) const {
        return heap_attisnull(tuple, column, RelationGetDescr(table));
    }

    Datum operator()(int column) const {
        bool null = false;
        const Datum value = heap_getattr(tuple, column, RelationGetDescr(table), &null);
        if (null)
            elog(ERROR, "unexpected null in \"%s\"", RelationGetRelationName(table));
        return value;
    }
};

template <typename Visit>
void visit_rows(Relation table, SysScanDesc scan, Visit visit) {
    while (HeapTuple tuple = systable_getnext(scan))
        visit(Row{tuple, table});
    systable_endscan(scan);
    table_close(table, AccessShareLock);
}

// Calls `visit` with each Row. The caller has taken AccessShareLock, and this releases it. Without
// a snapshot it takes a fresh one: the transaction's own may be from before a change that must be
// obeyed.
template <typename Visit>
void for_each_row(Oid relid, Visit visit, Snapshot snapshot = nullptr) {
    Relation table = table_open(relid, NoLock);
    visit_rows(table, systable_beginscan(table, InvalidOid, false, snapshot, 0, nullptr), visit);
}

// The same for at most one row of a table whose primary key is its first column. `equals` is the
// function behind that column's = operator.
template <typename Visit>
void for_row_with_key(Oid relid, RegProcedure equals, Datum value, Visit visit,
                      Snapshot snapshot = nullptr) {
    ScanKeyData key;
    ScanKeyEntryInitialize(&key, 0, 1, BTEqualStrategyNumber, InvalidOid, DEFAULT_COLLATION_OID,
                           equals, value);
    Relation table = table_open(relid, NoLock);
    list_free(RelationGetIndexList(table));  // this sets rd_pkindex
    visit_rows(table,
               systable_beginscan(table, table->rd_pkindex, OidIsValid(table->rd_pkindex), snapshot,
                                  1, &key),
               visit);
}

}  // namespace idgen
