// The one transaction in which the shadows take their originals' places, and the keys get their new
// defaults.
#pragma once

#include <functional>
#include <vector>

#include "ctl/convert/request.h"
#include "ctl/copy/chores.h"
#include "ctl/locking/locks.h"

namespace idgen::ctl {

struct SwapPlan {
    SwapPlan(Db& db, const ConvertRequest& request, const Scope& scope);

    Strings widening;
    Strings adoption;
    std::vector<Chore> chores;
};

// prepare is called once DDL on the tables has been locked out. It throws if the shadows are no
// longer right, and returns chores that come before the swap's own.
void swap_shadows(Db& db, const ConvertRequest& request, const LockLimits& limits,
                  const std::function<std::vector<Chore>()>& prepare);

}  // namespace idgen::ctl
