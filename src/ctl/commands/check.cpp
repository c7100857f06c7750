// check: looks for faults, and says how to mend them. The checks themselves are in ../check.
#include "ctl/check/inspection.h"
#include "ctl/commands/command.h"
#include "ctl/fleet/fleet.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/report.h"
#include "ctl/util/settings.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

struct CheckArguments : CheckOptions {
    bool json = false;
};

const char* severity(const Finding& finding) { return finding.is_warning ? "warning" : "problem"; }

Exit run(const Settings& settings, const CheckArguments& options) {
    const Fleet fleet(settings, Access::inspect);
    const std::vector<Finding> findings = inspect(fleet, options);
    Table table{"findings", {{"severity"}, {"kind"}, {"node"}, {"message"}, {"advice"}}};
    size_t problems = 0;
    for (const Finding& finding : findings) {
        problems += finding.is_warning ? 0 : 1;
        table.rows.push_back(
            {severity(finding), finding.kind, finding.node, finding.message, finding.advice});
    }

    if (options.json) {
        print_json({table});
    } else {
        for (const Finding& finding : findings) {
            say(compose("%s: %s\n  %s", severity(finding), finding.message, finding.advice));
        }
        say(compose("checked %s: %s, %s", counted(fleet.reachable().size(), "node"),
                    counted(problems, "problem"), counted(findings.size() - problems, "warning")));
    }
    return problems == 0 ? Exit::ok : Exit::problems;
}

}  // namespace

Command check_command() {
    static CheckArguments options;
    return {
        .name = "check",
        .summary = "Look for faults, and say how to mend them",
        .examples = "  idgenctl check\n  idgenctl check --skip-rows --json",
        .options =
            {
                json_option(options.json),
                {"--skip-rows", &options.skip_rows, "Do not read the shards' tables"},
                {.names = "--max-skew",
                 .value = &options.max_skew,
                 .help = "How far clocks may differ (default 1)",
                 .value_name = "SECONDS",
                 .range = Range{0, 1e6, "a number of seconds"}},
            },
        .run = [](const Settings& settings) { return run(settings, options); },
        .takes_any_version = true,
    };
}

}  // namespace idgen::ctl
