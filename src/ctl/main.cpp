// idgenctl manages logical shards across databases. docs/contributing.md explains the folders.
#include <csignal>

#include "ctl/commands/command.h"

int main(int argc, char** argv) {
    using namespace idgen::ctl;

    // Neither a child's death nor that of a pager may stop a move half-way.
    (void)std::signal(SIGPIPE, SIG_IGN);
    try {
        return static_cast<int>(run_command_line(argc, argv));
    } catch (Error& error) {
        if (error.code == Exit::refused) {
            error.code = has_made_changes ? Exit::failed : Exit::refused;
            error.hint =
                trim(error.hint + (has_made_changes ? " The steps before this one are complete."
                                                    : " Nothing was changed."));
        }
        print_error(error);
        return static_cast<int>(error.code);
    } catch (const std::exception& error) {
        print_error(Failure(error.what()));
        return static_cast<int>(Exit::failed);
    }
}
