// check: looks for faults, and says how to mend them. The checks themselves are in ../check.
#include "ctl/check/inspection.h"
#include "ctl/commands/command.h"
#include "ctl/util/report.h"

namespace idgen::ctl {
namespace {

CheckOptions options;

const char* severity(const Finding& finding) { return finding.is_warning ? "warning" : "problem"; }

Exit run(const Settings& settings) {
    const Fleet fleet(settings, Access::inspect);
    const std::vector<Finding> findings = inspect(fleet, options);
    Table table{"findings", {{"severity"}, {"kind"}, {"node"}, {"message"}, {"advice"}}};
    size_t problems = 0;
    for (const Finding& finding : findings) {
        problems += finding.is_warning ? 0 : 1;
        table.rows.push_back(
            {severity(finding), finding.kind, finding.node, finding.message, finding.advice});
    }

    if (settings.json) {
        print_json({table});
    } else {
        for (const Finding& finding : findings) {
            say("%s: %s\n  %s", severity(finding), finding.message, finding.advice);
        }
        say("checked %s: %s, %s", counted(fleet.reachable().size(), "node"),
            counted(problems, "problem"), counted(findings.size() - problems, "warning"));
    }
    return problems == 0 ? Exit::ok : Exit::problems;
}

}  // namespace

Command check_command(Settings& settings) {
    return {
        .name = "check",
        .summary = "Look for faults, and say how to mend them",
        .examples = "  idgenctl check\n  idgenctl check --skip-rows --json",
        .options = {json_option(settings),
                    {"--skip-rows", &options.skip_rows, "Do not read the shards' tables"},
                    {"--max-skew", &options.max_skew, "How far clocks may differ (default 1)",
                     "SECONDS", Range{0, 1e6}}},
        .run = run,
        .takes_any_version = true,
    };
}

}  // namespace idgen::ctl
