// idgenctl's command line. The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "commands.h"
#include "conninfo.h"
#include "console.h"

namespace idgen::ctl {
namespace {

using Command = Exit (*)(const Options&);

constexpr const char* footer_text = R"(Examples:
  export PGHOST=db1 PGDATABASE=app
  idgenctl add-node one 'host=db1 dbname=app'
  idgenctl add-node two 'host=db2 dbname=app'
  idgenctl init --shards 2000 --file schema.sql
  idgenctl status

Passwords come from ~/.pgpass, a service file or PGPASSWORD.

Exit codes:
  0 done   1 failed   2 bad command line   3 refused, with nothing changed
  4 status or check found a problem   5 gave up waiting for a lock)";

// CLI11 would read shard 0010, as its schema is named, in octal.
CLI::Validator whole_number(int least, int most) {
    return {[=](std::string& text) -> std::string {
                if (text.empty() || text.size() > 9 ||
                    text.find_first_not_of("0123456789") != std::string::npos ||
                    std::stoi(text) < least || std::stoi(text) > most) {
                    return '"' + text + "\" is not a whole number from " + std::to_string(least) +
                           " to " + std::to_string(most);
                }
                text = std::to_string(std::stoi(text));
                return {};
            },
            ""};
}

CLI::Validator number(double least, const std::string& description) {
    return {[=](const std::string& text) -> std::string {
                char* end = nullptr;
                const double value = std::strtod(text.c_str(), &end);
                const bool plain = text.find_first_not_of("0123456789.") == std::string::npos;
                if (!plain || text.empty() || *end != '\0' || value < least || value > 1e6) {
                    return '"' + text + "\" is not " + description;
                }
                return {};
            },
            ""};
}

class CommandLine {
public:
    CommandLine();
    Exit run(int argc, char** argv);

private:
    CLI::App* add(const char* name, Command command, const char* summary, const char* examples);
    CLI::App* changing(CLI::App* command);
    CLI::App* reporting(CLI::App* command);
    void add_node_commands();
    void add_script_commands();
    void add_report_commands();
    void add_move_commands();
    void add_router_command();

    CLI::App app_{"Manages idgen's logical shards across PostgreSQL databases.", "idgenctl"};
    Options options_;
    Command command_ = nullptr;
};

CommandLine::CommandLine() {
    app_.set_version_flag("-V,--version", "idgenctl " IDGEN_VERSION);
    app_.add_option("-d,--dbname", options_.database,
                    "Any node, as for psql (default: libpq's environment)")
        ->type_name("CONNINFO");
    app_.add_option("--lock-timeout", options_.lock_timeout, "Longest wait for a lock (default 5)")
        ->type_name("SECONDS")
        ->check(number(0.001, "a number of seconds from 0.001 to 1000000"));
    app_.add_option("--bindir", options_.bindir,
                    "Where psql, pg_dump and pg_restore are (default: PATH, then the server's)")
        ->type_name("DIR");
    app_.fallthrough();
    app_.require_subcommand(0, 1);
    add_node_commands();
    add_script_commands();
    add_report_commands();
    add_move_commands();
    add_router_command();
    app_.footer(footer_text);
}

CLI::App* CommandLine::add(const char* name, Command command, const char* summary,
                           const char* examples) {
    return app_.add_subcommand(name, summary)
        ->footer(std::string("Examples:\n") + examples +
                 "\n\n\"idgenctl --help\" lists the options that all commands take.")
        ->callback([this, command] { command_ = command; });
}

CLI::App* CommandLine::changing(CLI::App* command) {
    command->add_flag("-n,--dry-run", options_.dry_run, "Check and report, but change nothing");
    return command;
}

CLI::App* CommandLine::reporting(CLI::App* command) {
    command->add_flag("--json", options_.json, "Print JSON");
    return command;
}

void CommandLine::add_node_commands() {
    CLI::App* command =
        changing(add("add-node", run_add_node, "Add a database, or change its address or weight",
                     "  idgenctl add-node three 'host=db3 dbname=app' --weight 2\n"
                     "  idgenctl add-node one 'host=db1 dbname=app' --weight 0    # to drain it"));
    command->add_option("NAME", options_.node, "The node's name")->required();
    command->add_option("CONNINFO", options_.conninfo, "How to reach it, without a password")
        ->required();
    command->add_option("--weight", options_.weight, "Its share of the shards (default 1)")
        ->type_name("W")
        ->check(number(0, "a number from 0 to 1000000"));

    changing(add("remove-node", run_remove_node, "Remove a node that has no shards",
                 "  idgenctl remove-node one"))
        ->add_option("NAME", options_.node, "The node's name")
        ->required();
}

void CommandLine::add_script_commands() {
    CLI::App* init = add("init", run_init, "Create the shards, and run a psql script in each",
                         "  idgenctl init --shards 2000 --file schema.sql\n"
                         "where schema.sql holds\n"
                         "  CREATE TABLE photos (\n"
                         "      id bigint PRIMARY KEY DEFAULT next_shard_id(:shard),\n"
                         "      user_id bigint NOT NULL);");
    init->add_option("--shards", options_.shards, "How many; this cannot change later")
        ->required()
        ->transform(whole_number(1, 65536));
    CLI::App* migrate = add("migrate", run_migrate, "Run a psql script once in each shard",
                            "  idgenctl migrate --file 002_add_caption.sql");
    for (CLI::App* command : {init, migrate}) {
        command->add_option("-f,--file", options_.file, "The script; :shard is the shard's number")
            ->type_name("FILE")
            ->required();
        command->add_flag("--edited", options_.edited,
                          "Go on although the file has changed since some shards had it");
        changing(command);
    }
}

void CommandLine::add_report_commands() {
    reporting(add("status", run_status, "Show nodes, shards, sizes and unfinished moves",
                  "  idgenctl status\n  idgenctl status --json | jq '.shards | max_by(.bytes)'"))
        ->add_flag("--shards", options_.list_shards, "List every shard");

    CLI::App* check = reporting(add("check", run_check, "Look for faults, and say how to mend them",
                                    "  idgenctl check\n  idgenctl check --skip-rows --json"));
    check->add_flag("--skip-rows", options_.skip_rows, "Do not read the shards' tables");
    check->add_option("--max-skew", options_.max_skew, "How far clocks may differ (default 1)")
        ->type_name("SECONDS")
        ->check(number(0, "a number of seconds"));

    reporting(add("plan", run_plan, "Show the moves that rebalance would make", "  idgenctl plan"));
}

void CommandLine::add_move_commands() {
    CLI::App* rebalance = add("rebalance", run_rebalance, "Move shards to match the weights",
                              "  idgenctl rebalance --dry-run\n  idgenctl rebalance");
    CLI::App* move = add("move", run_move, "Move a shard to a node, or finish or undo a move",
                         "  idgenctl move 5 three\n  idgenctl move --abort 5");
    move->add_option("SHARD", options_.shard, "The shard's number")
        ->required()
        ->transform(whole_number(0, 65535));
    move->add_option("NODE", options_.node, "Where it should go");
    move->add_flag("--abort", options_.abort, "Undo the shard's unfinished move");
    for (CLI::App* command : {rebalance, move}) {
        command->add_flag("--force", options_.force,
                          "Move although the ids are over a minute ahead of the target's clock");
        changing(command);
    }
}

void CommandLine::add_router_command() {
    CLI::App* router =
        changing(add("router", run_router, "Make TABLE (by id) and TABLE_in (inserts) in this node",
                     "  idgenctl router photos --key user_id\n"
                     "  idgenctl router likes --key photo_id --key-is-id"));
    router->add_option("TABLE", options_.table, "A table that every shard has")->required();
    router->add_option("--key", options_.key_column, "The column that chooses a new row's shard")
        ->type_name("COLUMN")
        ->required();
    router->add_flag("--key-is-id", options_.key_is_id,
                     "The key is an id, and the row goes to that id's shard");
    router
        ->add_option("--id", options_.id_column,
                     "The id column (default: the one filled by next_shard_id)")
        ->type_name("COLUMN");
}

Exit CommandLine::run(int argc, char** argv) {
    try {
        app_.parse(argc, argv);
    } catch (const CLI::Success& help_or_version) {
        app_.exit(help_or_version);
        return Exit::ok;
    } catch (const CLI::ParseError& error) {
        // The message repeats stray arguments, such as the rest of an unquoted connection string.
        const std::string message = error.what();
        if (message.find("password=") != std::string::npos ||
            message.find("://") < message.rfind('@') + 1) {
            refuse_password();
        }
        throw Error(Exit::usage, message, "Try \"idgenctl --help\".");
    }
    if (command_ == nullptr) {
        (void)std::fputs(app_.help().c_str(), stderr);
        return Exit::usage;
    }
    return command_(options_);
}

}  // namespace
}  // namespace idgen::ctl

int main(int argc, char** argv) {
    using namespace idgen::ctl;

    // Neither a child's death nor that of a pager may stop a move half-way.
    (void)std::signal(SIGPIPE, SIG_IGN);
    try {
        return static_cast<int>(CommandLine().run(argc, argv));
    } catch (const Error& error) {
        print_error(error);
        return static_cast<int>(error.code);
    } catch (const std::exception& error) {
        print_error(Error(Exit::failed, error.what()));
        return static_cast<int>(Exit::failed);
    }
}
