// What it takes to log a table's changes, and to copy its rows by their keys.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

// Keys are logged and sent as text[]. All the strings here but the OIDs are pieces of SQL. They
// also fit a copy of the table whose integer columns are wider.
struct KeyedTable {
    std::string oid;
    std::string name;
    std::string copy;                            // the copy's name, which at first is the same
    std::string from;                            // a FROM item for all the rows
    std::map<std::string, std::string> members;  // the tables that hold them, by their OIDs
    std::string columns;                         // those that COPY can fill, if there are any
    std::string hashed;                          // see checksum()

    // These are "" if the table has no key. It is then copied whole whenever it changes.
    std::string key_of_old;  // the array's elements, in a row trigger
    std::string key_of_new;
    std::string typed_key;  // columns k1, k2 and so on, from the array "key"
    std::string matches;    // row t has the key in row k

    bool is_indexed = false;    // an index finds a key's rows
    bool prints_alike = false;  // the key's text does not depend on the session's settings

    bool has_key() const { return !key_of_old.empty(); }
    bool operator==(const KeyedTable&) const = default;
};

using KeyedTables = std::vector<KeyedTable>;

// Describes each table of an oid[] by itself, without its partitions or children. Its key is that
// of a unique index which has only NOT NULL columns.
KeyedTables keyed_tables(Db& db, const std::string& oids);

// Describes a table together with its partitions and children, for a copy whose rows are placed by
// the column. That column leads the key, and of the index's columns only those of built-in types
// follow. Such a key need not be unique, since a replay replaces all the rows that have it.
KeyedTable keyed_family(Db& db, const std::string& oid, const std::string& column);

// The schema's relations of these kinds, each a letter as in pg_class.relkind, as an oid[].
std::string relations_in(Db& db, const std::string& schema, const char* kinds);

}  // namespace idgen::ctl
