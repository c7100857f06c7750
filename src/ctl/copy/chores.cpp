#include "ctl/copy/chores.h"

#include "ctl/db/sqlstate.h"

namespace idgen::ctl {
namespace {

// A table, column or constraint has been dropped since, or the constraint has been added by hand.
constexpr std::array outdated_states{"42P01", "42703", "42704", "42710"};

// Whether a failed chore deserves only a warning. Rows that violate a constraint violated it in the
// original too, so they are no reason to leave the work unfinished, unless the chore was to add the
// constraint, as those that take locks do. A view that is not refreshed may have older rows than
// the original had, so that is a reason too, unless the view has been dropped.
bool can_be_left(Db& db, const Row& chore, const Error& error) {
    const std::string statement = chore.text("statement");
    if (statement.starts_with("REFRESH ")) {
        return db.test(
            "SELECT to_regclass(substring($1 FROM 'VIEW +(?:CONCURRENTLY )? *(.*);')) IS NULL",
            statement);
    }
    return (error.sqlstate.starts_with(sqlstate::integrity_violations) && chore.is_null("locks")) ||
           std::ranges::count(outdated_states, error.sqlstate) > 0;
}

}  // namespace

// Row security without a policy keeps other roles from adding statements, even if default
// privileges or pg_write_all_data let them write to the table.
void Chores::create() const {
    db_.query(Sql(R"(
        CREATE TABLE %1$I.chores (n serial PRIMARY KEY, statement text NOT NULL, locks text);
        ALTER TABLE %1$I.chores ENABLE ROW LEVEL SECURITY)",
                  schema_));
}

void Chores::add(const std::vector<Chore>& chores) const {
    for (const Chore& chore : chores) {
        db_.query(Sql("INSERT INTO %I.chores VALUES (DEFAULT, $1, nullif($2, ''))", schema_),
                  chore.statement, chore.locks);
    }
}

std::string Chores::owner() const {
    return db_.value(R"(
        SELECT pg_get_userbyid(relowner) FROM pg_class
        WHERE relnamespace = to_regnamespace($1) AND relname = 'chores' AND relkind = 'r')",
                     schema_);
}

void Chores::run(const std::string& setup, const LockLimits& limits,
                 const std::string& label) const {
    const Rows chores = db_.query(Sql("TABLE %I.chores ORDER BY n", schema_));
    if (!chores.empty()) {
        say(label + "validating constraints and refreshing views");
    }
    size_t done = 0;
    for (const Row& chore : chores) {
        show_progress(label + "validating", done++, chores.size());
        const std::string statement = chore.text("statement");
        const auto work = [&] {
            db_.query(Sql("DELETE FROM %I.chores WHERE n = %s; %s %s; %s", schema_, chore.text("n"),
                          hastened_deadlock_check(db_), setup, statement));
        };
        try {
            if (chore.is_null("locks")) {
                work();
            } else {
                with_locks(db_, {chore.text("locks"), Excludes::everyone, Reach::families}, limits,
                           work);
            }
        } catch (Error& error) {
            if (!db_.is_objection(error)) {
                throw;
            }
            if (!can_be_left(db_, chore, error)) {
                error.hint = compose(R"(Mend the cause, or drop what "%s" is for.)", statement);
                throw;
            }
            warn(error.what(), "Mend the cause, and run this there: " + statement);
        }
    }
}

}  // namespace idgen::ctl
