// Finding all that would stop a move, before it starts.
#pragma once

#include "ctl/move/move.h"

namespace idgen::ctl {

// Refuses a move that could not succeed, naming every obstacle. Changes nothing.
void check_move(const Move& move);

// The part of check_move() that no rehearsal could replace: what a move would change or break even
// if the copy came out equal.
void check_side_effects(const Move& move, Obstacles& obstacles);

// Online, if the shard can. If it cannot, this says why, or refuses under --max-pause.
Method choose_method(const Move& move);

// Refuses the move if a trial copy fails or differs.
void rehearse(const Move& move, Method method);

// Throws if there is any obstacle.
void refuse_move(const Move& move, const Obstacles& obstacles);

}  // namespace idgen::ctl
