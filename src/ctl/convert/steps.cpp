#include "ctl/convert/steps.h"

#include "ctl/convert/progress.h"
#include "ctl/convert/shadows.h"
#include "ctl/copy/drop_schema.h"
#include "ctl/copy/triggers.h"
#include "ctl/db/sqlstate.h"

namespace idgen::ctl {
namespace {

constexpr int most_attempts = 3;

// The copies can no longer be trusted, and the conversion must start again.
struct Spoiled : Error {
    explicit Spoiled(const std::string& why)
        : Error(Exit::failed, why, "Try again when nothing alters these tables.") {}
};

// A long transaction delays a conversion for as long as it lasts.
Settings patient(Settings settings) {
    settings.lock_timeout = HUGE_VAL;
    return settings;
}

// The triggers go first, since they need the rest.
void drop_work(Db& db, const Settings& settings) {
    for (const Row& table : db.query(R"(
             SELECT tgrelid::regclass AS name, string_agg(tgname, ' ') AS triggers
             FROM pg_temp.work_triggers() GROUP BY 1)")) {
        drop_triggers(db, settings, table.text("name"), split(table.text("triggers"), " "));
    }
    for (const std::string& schema : db.column("SELECT nspname FROM pg_temp.shadow_schemas()")) {
        drop_schema(db, schema);
    }
    drop_schema(db, work_schema);
}

class Conversion {
public:
    Conversion(Db& db, const ConvertRequest& request, const Settings& settings)
        : db_(db),
          copier_(db.another(0)),
          request_(request),
          settings_(patient(settings)),
          limits_{.pause = settings.max_pause},
          version_(version()),
          scope_(db, request),
          shadows_(db, scope_.replaced),
          log_(copier_, work_schema),
          replay_(copier_, log_, shadows_.tables(), shadows_, [&](Db& source) {
              // A batch holds all its tables, so it gives way rather than deadlock with a TRUNCATE.
              if (&source == &copier_) {
                  source.query("SET LOCAL lock_timeout = 200");
              }
          }) {}

    void run() {
        if (scope_.has_shadows()) {
            copy();
            build();
            Snapshots(db_).outwait(HUGE_VAL);  // now, rather than while writers pay for two tables
            mirror();
            verify();
            fill_views();
        }
        swap_shadows(db_, request_, limits_, [&] {
            require_unaltered();
            return lost_refreshes();
        });
    }

    void require_unaltered() {
        if (version() != version_ ||
            (!triggers_version_.empty() && triggers_version() != triggers_version_)) {
            throw Spoiled(
                "the tables were altered, or one without a key was truncated or rewritten");
        }
    }

private:
    std::string version() {
        return db_.value("SELECT pg_temp.shadow_version($1)", linked_columns(db_, request_));
    }

    // Disabling a trigger for a moment leaves its row with another xmin.
    std::string triggers_version() {
        return db_.value(R"(
            SELECT ARRAY(SELECT (oid, xmin) FROM pg_trigger
                         WHERE oid IN (SELECT oid FROM pg_temp.work_triggers()) ORDER BY oid))");
    }

    // Left to itself, the kernel writes hundreds of megabytes of a copy out at once, and the
    // clients' commits wait behind that.
    void copy() {
        for (Db* session : {&db_, &copier_}) {
            session->query("SET backend_flush_after = '256kB'");
        }
        say("logging changes");
        log_.start(shadows_.tables(), settings_);
        run_all(db_, db_.column("SELECT pg_temp.shadow_creation($1, $2, $3)", scope_.linked,
                                scope_.replaced, scope_.early));
        shadows_.fill(copier_);
    }

    // Statistics stay with a table when it changes schemas, so the first queries have them.
    void build() {
        for (const Row& step :
             db_.query("SELECT * FROM pg_temp.shadow_indexes($1)", scope_.replaced)) {
            if (!step.is_null("label")) {
                say("building " + step.text("label"));
            }
            db_.query(Sql("%s", step.text("statements")));
        }
        run_all(db_,
                db_.column("SELECT pg_temp.shadow_views($1, $2)", scope_.replaced, scope_.early));
        for (const std::string& table : db_.column(R"(
                 SELECT pg_temp.shadow(oid) FROM pg_class
                 WHERE oid = ANY ($1::regclass[]) AND NOT relispartition)",
                                                   scope_.replaced)) {
            db_.query(Sql("ANALYZE %s", table));
        }
    }

    void catch_up() {
        for (shadows_.limit(HUGE_VAL);;) {
            try {
                replay_.catch_up(0.02);
                return;
            } catch (const Error& error) {
                if (!gave_way(error)) {
                    throw;
                }
            }
        }
    }

    // Writers wait for the last batch. If it proves long, as after a large transaction, they are
    // let through again.
    void mirror() {
        say("catching up");
        const Row mirrors = db_.row(R"(
            SELECT array_agg(rel) AS tables, string_agg(functions, ';') AS functions,
                string_agg(triggers, ';') AS triggers
            FROM (SELECT rel FROM pg_temp.shadow_tables($1) WHERE has_rows OFFSET 0) tables,
                pg_temp.define_mirror(rel))",
                                    scope_.replaced);
        if (mirrors.is_null("tables")) {
            return;
        }
        db_.query(Sql(R"(CREATE FUNCTION %I.do_nothing() RETURNS trigger LANGUAGE plpgsql
                             AS 'BEGIN RETURN NULL; END'; %s)",
                      work_schema, mirrors.text("functions")));

        Stopwatch since_caught_up;
        bool has_failed = false;
        const auto ready = [&] {
            // A long backlog is not replayed here, where a client's TRUNCATE would wait for it.
            if (has_failed || since_caught_up.elapsed() > 3) {
                return false;
            }
            require_unaltered();
            replay_.run_batch();
            return true;
        };
        std::string made;
        const auto work = [&] {
            has_failed = true;
            db_.query("SET LOCAL idle_in_transaction_session_timeout = '5s'");
            shadows_.limit(limits_.pause / 2);
            replay_.run_last_batch(db_);
            db_.query(Sql("SET LOCAL statement_timeout = 0; %s", mirrors.text("triggers")));
            made = triggers_version();
        };
        do {
            catch_up();
            since_caught_up = Stopwatch();
            has_failed = false;
        } while (
            !with_locks(db_, {mirrors.text("tables"), Excludes::writers}, limits_, work, ready));
        triggers_version_ = made;
    }

    // After the swap, a snapshot from before the mirroring would see the shadows as they were then,
    // so all such snapshots must have ended. VACUUM finds the marker's row visible to all only once
    // they have: the two waits before it only serve to say who is awaited. VACUUM also logs its
    // finding, upon which a standby that sends no feedback cancels its own older snapshots.
    void verify() {
        db_.query(Sql("CREATE TABLE %I.marker AS SELECT 1 AS n", work_schema));
        const Snapshots older(copier_);

        // A shadow goes on enforcing a constraint that a migration has dropped, so look often.
        Stopwatch since_looked;
        const Lookout lookout([&] {
            if (since_looked.elapsed() > 1) {
                require_unaltered();
                since_looked = Stopwatch();
            }
        });
        say("comparing");
        if (const std::string difference = shadows_.difference(copier_); !difference.empty()) {
            throw Spoiled(difference);
        }

        older.outwait(HUGE_VAL);
        older.outwait_standbys(HUGE_VAL);
        for (int tries = 1;; tries++) {
            copier_.query(Sql("VACUUM FREEZE %I.marker", work_schema));
            if (copier_.test("SELECT relallvisible > 0 FROM pg_class WHERE oid = $1::regclass",
                             compose("%I.marker", work_schema))) {
                return;
            }
            if (tries == 20) {
                say("waiting for an older transaction, which may be prepared or in another "
                    "database");
            }
            check_interrupt();
            sleep_ms(std::min(tries * 10, 1000));
        }
    }

    std::string filling(const std::string& view) {
        return db_.value("SELECT pg_temp.filling_version($1)", view);
    }

    void fill_views() {
        for (const Row& view : db_.query(R"(
                 SELECT view, pg_temp.shadow(view)
                 FROM unnest($1::regclass[]) WITH ORDINALITY e (view, n) JOIN pg_class ON oid = view
                 WHERE relkind = 'm' AND relispopulated ORDER BY n)",
                                         scope_.early)) {
            say("filling " + view.text("view"));
            fillings_.emplace_back(view.text("view"), filling(view.text("view")));
            db_.query(Sql(
                "SET LOCAL lc_monetary TO DEFAULT; REFRESH MATERIALIZED VIEW %1$s; ANALYZE %1$s",
                view.text("shadow")));
        }
    }

    // The swap would undo a REFRESH that came after the shadow was filled.
    std::vector<Chore> lost_refreshes() {
        std::vector<Chore> chores;
        for (const auto& [view, was] : fillings_) {
            if (filling(view) != was) {
                chores.push_back({db_.value("SELECT pg_temp.define_refresh($1)", view), ""});
            }
        }
        return chores;
    }

    Db& db_;
    Db copier_;  // can run a batch while db_ holds locks
    const ConvertRequest& request_;
    Settings settings_;
    LockLimits limits_;
    std::string version_;
    Scope scope_;
    Shadows shadows_;
    ChangeLog log_;
    Replay replay_;
    std::string triggers_version_;  // once they mirror
    std::vector<std::pair<std::string, std::string>> fillings_;
};

// DDL on a table shows first as some error in the copy.
void attempt(Db& db, const ConvertRequest& request, const Settings& settings) {
    Conversion conversion(db, request, settings);
    try {
        conversion.run();
    } catch (const Error& error) {
        if (!error.sqlstate.empty() && db.is_connected()) {
            conversion.require_unaltered();
        }
        throw;
    }
}

// Drops the work of the part that was under way, and says what has become of the conversion.
void undo(Db& db, const Settings& settings) {
    const std::string names = db.value(
        "SELECT ' of ' || string_agg(DISTINCT tgrelid::regclass::text, ', ') FROM "
        "pg_temp.work_triggers()");
    const Strings swapped = swapped_tables(db);
    if (!settings.dry_run) {
        drop_work(db, settings);
        forget_progress(db);
    }
    if (swapped.empty() || !names.empty()) {
        say("%s the conversion%s", settings.dry_run ? "would undo" : "undid", names);
    }
    if (!swapped.empty()) {
        warn("earlier swaps cannot be undone, so these tables stay as they made them: " +
                 join(swapped, ", "),
             "The database works as it is. To convert the rest, run the conversion again.");
    }
}

// The log would grow without end, and the mirrors would slow the writers down.
bool tidy_up(Db& db, const Settings& settings) {
    try {
        const Grace grace(settings.lock_timeout + 5);
        if (!db.recover(5) || is_past_swap(db)) {
            return false;
        }
        undo(db, settings);
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

bool is_past_swap(Db& db) { return !Chores(db, work_schema).owner().empty(); }

void finish_conversion(Db& db, const Settings& settings) {
    const Chores chores(db, work_schema);
    require_own_conversion(db, chores.owner());
    const Snapshots older(db);
    chores.run("", {.pause = settings.max_pause}, "");
    if (db.test("SELECT true FROM pg_temp.work_triggers()")) {
        older.outwait(HUGE_VAL);
    }
    drop_work(db, patient(settings));
}

void convert_online(Db& db, const ConvertRequest& request, const Settings& settings) {
    catch_interrupts();
    swapped_tables(db);  // refuses now, rather than in the swap, if another role has begun
    if (db.has_schema(work_schema)) {
        say("dropping the copies of an earlier run");
    }
    for (int attempts = 1;; attempts++) {
        drop_work(db, patient(settings));
        try {
            attempt(db, request, settings);
            break;
        } catch (Error& error) {
            if (attempts < most_attempts && dynamic_cast<const Spoiled*>(&error) != nullptr &&
                db.recover(5) && !is_past_swap(db)) {
                say("starting again: %s", error.what());
                continue;
            }
            if (!tidy_up(db, settings)) {
                error.hint = trim(error.hint + " Run the same command again, or add --abort.");
            }
            throw;
        }
    }
    if (is_past_swap(db)) {
        finish_conversion(db, settings);
    }
    // The server's own error cannot name the remedy.
    if (request.is_last && !request.keep_sequence &&
        db.test("SELECT bool_or(idgen_private.is_retired(seqrelid)) FROM pg_sequence")) {
        say("nextval() on an old sequence now fails with \"reached maximum value of sequence\": "
            "leave the id to the column's default");
    }
}

void abort_conversion(Db& db, const Settings& settings) {
    const bool has_more_parts = !swapped_tables(db).empty();
    if (!has_more_parts && !db.has_schema(work_schema)) {
        say("there is no unfinished conversion");
        return;
    }
    if (is_past_swap(db) && !has_more_parts) {
        throw Refusal("the conversion is past its swap, and cannot be undone",
                      "Run the same command without --abort to finish it.");
    }
    if (is_past_swap(db) && !settings.dry_run) {
        finish_conversion(db, settings);
    }
    undo(db, patient(settings));
}

}  // namespace idgen::ctl
