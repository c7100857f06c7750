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

std::string inclusion(bool in_shard) {
    constexpr const char* commands = R"(
        SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ', %s), false) AS idgen_path
        FROM pg_catalog.quote_ident(:'idgen_schema') extension,
            nullif(pg_catalog.current_setting('search_path'), '') usual \gset
        SET client_encoding = :'idgen_encoding';
        \include :idgen_file
        \set ON_ERROR_STOP on)";
    return compose(commands, in_shard ? ":'schema', extension, usual" : "usual, extension");
}

Error psql_error(const Script& script, const std::string& output, const std::string& heading) {
    auto [text, state] = read_psql_messages(output);
    if (state == "IDG01") {  // The CONTEXT of idgen's own refusals points into its own code.
        text = text.substr(0, text.rfind('\n', text.find("idgen_private.")));
    }
    Error error(state == sqlstate::lock_not_available ? Exit::busy : Exit::failed,
                heading + (text.empty() ? "psql was ended" : script.with_own_path(text)));
    error.sqlstate = state;
    return error;
}

}  // namespace idgen::ctl
