#include "ctl/script/psql.h"

#include "ctl/db/sqlstate.h"
#include "ctl/util/process.h"

namespace idgen::ctl {

Strings psql_arguments(const Node& node, const std::string& conninfo, const Script& script,
                       Strings own) {
    own.insert(own.begin(),
               {"--no-psqlrc", "--no-password", "--quiet", compose("--file=%s", Process::fed_file),
                "--dbname=" + conninfo, "--set=ON_ERROR_STOP=on", "--set=VERBOSITY=verbose",
                "--set=idgen_schema=" + node.db().extension_schema(),
                "--set=idgen_file=" + script.path_for_psql(),
                "--set=idgen_encoding=" + script.encoding()});
    return own;
}

std::string require_own_sequences(const Script& script) {
    Strings sequences;
    for (const std::string& name : script.targets().sequences) {
        sequences.push_back(compose("pg_catalog.to_regclass(%L)", name));
    }
    return compose(
        "CALL idgen_private.require_own_sequences(:'schema', ARRAY[%s]::pg_catalog.regclass[]);",
        join(sequences, ", "));
}

Error psql_error(const std::string& state, const std::string& message) {
    Error error(state == sqlstate::lock_not_available ? Exit::busy : Exit::failed, message);
    error.sqlstate = state;
    return error;
}

}  // namespace idgen::ctl
