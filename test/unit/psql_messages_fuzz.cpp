// Whatever psql prints, reading it only takes text away, and the last SQLSTATE is found.
#include <string>

#include "ctl/script/psql_messages.h"
#include "fuzz.h"

using namespace idgen::ctl;

void fuzz(std::string_view input) {
    const PsqlMessages messages = read_psql_messages(input);
    require(messages.text.size() <= input.size());
    require(messages.sqlstate.empty() || messages.sqlstate.size() == 5);

    const PsqlMessages ended =
        read_psql_messages(std::string(input) + "\nERROR:  55P03: late\nLOCATION:  f, f.c:1\n");
    require(ended.sqlstate == "55P03" && ended.text.ends_with("ERROR:  late"));
}
