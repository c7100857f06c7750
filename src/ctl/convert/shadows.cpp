#include "ctl/convert/shadows.h"

#include "ctl/copy/fingerprint.h"

namespace idgen::ctl {
namespace {

// The copy is cut into pieces only so that its progress can be shown.
constexpr int64_t pages_at_once = 4096;

std::string with_ctid(const KeyedTable& table) {
    return compose("(SELECT *, ctid AS idgen_ctid FROM ONLY %s)", table.name);
}

void key_by_ctid(KeyedTable& table) {
    table.from = with_ctid(table);
    table.columns += table.columns.empty() ? "idgen_ctid" : ", idgen_ctid";
    table.hashed += table.hashed.empty() ? "idgen_ctid" : ", idgen_ctid";
    table.key_of_old = "pg_catalog.concat(OLD.ctid)";
    table.key_of_new = "pg_catalog.concat(NEW.ctid)";
    table.typed_key = "key[1]::tid AS k1";
    table.matches = "t.idgen_ctid = k.k1";
    table.is_indexed = table.prints_alike = true;
}

std::string insertion(const KeyedTable& table, const std::string& rows) {
    return compose("INSERT INTO %s (%s) SELECT %2$s FROM %3$s", table.copy, table.columns, rows);
}

// TRUNCATE and some kinds of ALTER TABLE hide all rows from older snapshots, so the lock comes
// first.
void fill_table(Db& db, const KeyedTable& table) {
    Transaction transaction(db);
    db.query(Sql(R"(SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL enable_seqscan = off;
                    LOCK TABLE ONLY %s IN ACCESS SHARE MODE)",
                 table.name));
    const int64_t pages = db.number(
        "SELECT pg_relation_size($1) / current_setting('block_size')::integer", table.oid);
    const Stopwatch total;
    Stopwatch since_logged;
    for (int64_t done = 0; done < pages;) {
        db.query(Sql("%s WHERE idgen_ctid >= '(%s,0)' AND idgen_ctid < '(%s,0)'",
                     insertion(table, with_ctid(table) + " t"), done, done + pages_at_once));
        done = std::min(pages, done + pages_at_once);
        const std::string progress =
            compose("copying %s: %s%%%s", table.name, 100 * done / pages,
                    time_left(total.elapsed() * static_cast<double>(pages - done) /
                              static_cast<double>(done)));
        show_progress(progress);
        if (since_logged.elapsed() > 30) {
            say(progress);
            since_logged = Stopwatch();
        }
    }
    transaction.commit();
}

}  // namespace

Shadows::Shadows(Db& db, const std::string& replaced) {
    std::map<std::string, Row> shadows;
    Strings oids;
    for (const Row& row :
         db.query("SELECT rel::oid, shadow, by_ctid FROM pg_temp.shadow_tables($1) WHERE has_rows",
                  replaced)) {
        oids.push_back(row.text("rel"));
        shadows.emplace(oids.back(), row);
    }
    tables_ = keyed_tables(db, compose("{%s}", join(oids, ",")));
    for (KeyedTable& table : tables_) {
        table.copy = shadows.at(table.oid).text("shadow");
        if (shadows.at(table.oid).flag("by_ctid")) {
            key_by_ctid(table);
        }
    }
}

void Shadows::fill(Db& db) const {
    for (const KeyedTable& table : tables_) {
        say("copying " + table.name);
        fill_table(db, table);
    }
}

bool Shadows::update(Db& db, const Backlog& backlog) {
    const KeyedTable& table = backlog.table;
    if (std::isfinite(deadline_)) {
        // The timeout applies to each of the two statements.
        db.query(Sql("SET LOCAL statement_timeout = %s",
                     std::max(1L, std::lround((deadline_ - age_.elapsed()) * 500))));
        if (age_.elapsed() > deadline_) {
            throw Busy("the last batch took too long");
        }
    }
    if (backlog.is_whole) {
        db.query(Sql("%s TRUNCATE ONLY %s; %s", backlog.planning(true), table.copy,
                     insertion(table, table.from + " t")));
    } else if (backlog.has_changed) {
        db.query(Sql("%s DELETE FROM ONLY %s t USING %s WHERE %s; %s", backlog.planning(false),
                     table.copy, backlog.keys(), table.matches,
                     insertion(table, backlog.rows(table.from))));
    }
    return true;
}

std::string Shadows::difference(Db& db) const {
    size_t done = 0;
    for (const KeyedTable& table : tables_) {
        show_progress("comparing", done++, tables_.size());
        const Row sums = db.row(Sql(
            "SELECT (SELECT %1$s FROM %2$s t) AS original, (SELECT %1$s FROM ONLY %3$s) AS copy",
            checksum(table.hashed), table.from, table.copy));
        if (sums.text("original") != sums.text("copy")) {
            return compose("%s has %s, and its copy %s", table.name, sums.text("original"),
                           sums.text("copy"));
        }
    }
    return "";
}

}  // namespace idgen::ctl
