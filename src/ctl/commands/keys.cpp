// keys: which of a database's keys are running out.
#include "ctl/catalog/keys.h"

#include "ctl/commands/command.h"
#include "ctl/util/report.h"

namespace idgen::ctl {
namespace {

double threshold = 50;

// A key that cannot be read may be full, and must not pass for empty.
double percent_used(const Row& key) {
    return key.is_null("percent_used") ? HUGE_VAL : std::stod(key.text("percent_used"));
}

Exit run(const Settings& settings) {
    Db db("database", settings.database, settings.lock_timeout_ms());
    Rows keys = generated_keys(db);
    std::ranges::sort(
        keys, {}, [](const Row& key) { return std::pair(-percent_used(key), key.text("key")); });

    Table table{"keys",
                {{"key"},
                 {"type"},
                 {"last_value", settings.json ? Kind::text : Kind::number},  // JSON rounds a bigint
                 {"percent_used", Kind::number},
                 {"bytes", Kind::bytes},
                 {"narrow_references", settings.json ? Kind::json : Kind::text}}};
    if (settings.json) {
        table.fields.push_back({"sequence"});
    }
    size_t unreadable = 0;
    size_t full = 0;
    for (const Row& key : keys) {
        table.rows.push_back({key.text("key"), key.text("type"), key.text("last_value"),
                              key.text("percent_used"), key.text("bytes"),
                              key.text(settings.json ? "narrow" : "narrow_text"),
                              key.text("sequence")});
        if (key.is_null("percent_used")) {
            unreadable++;
        } else if (percent_used(key) >= threshold) {
            full++;
        }
    }
    if (settings.json) {
        print_json({table});
    } else {
        print_table(table);
    }
    if (unreadable > 0) {
        warn(compose("this role may not read the sequences of %s", counted(unreadable, "key")),
             "Connect as their owner, or as a member of pg_read_all_data.");
    }
    if (full > 0) {
        warn(compose("%s past the threshold", counted(full, "key")),
             "\"idgenctl convert\" widens a key while it is in use.");
    }
    return unreadable + full == 0 ? Exit::ok : Exit::problems;
}

}  // namespace

Command keys_command(Settings& settings) {
    return {
        .name = "keys",
        .summary = "List the keys that sequences fill, the fullest first",
        .examples = "  idgenctl -d app keys\n  idgenctl -d app keys --threshold 75 --json",
        .options = {json_option(settings),
                    {"--threshold", &threshold,
                     "Exit with 4 if a key has used this much of its range (default 50)", "PERCENT",
                     Range{0, 100}}},
        .run = run,
    };
}

}  // namespace idgen::ctl
