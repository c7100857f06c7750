// Where this database came from, as far as that matters to what it may hand out.
//
// A copy that pg_createsubscriber made lives on beside its original, which it no longer follows for
// counters. It has the original's catalogs under a new system identifier. pg_upgrade changes the
// identifier too, but writes the catalogs anew. So idgen_private.origin holds a mark with two
// halves: the identifier, and the transaction that wrote the sequence's own row in pg_sequence.
//
// pg_upgrade voids that mark and forgets all timelines, but it keeps unlogged tables, which a
// promotion empties. So a row in idgen_private.canary tells the new cluster that the old one had
// dealt with every promotion. A crash empties the table too, which at worst costs a needless skip.
//
// generator/origin.sql has the same test for SQL, and ends a copy's state.
#pragma once

namespace idgen {

enum class Origin {
    own,
    unsettled_upgrade,  // the cluster before pg_upgrade was recovered, and idgen not used since
    subscriber_copy,
};

Origin read_origin();

// Fails in a subscriber's copy. `action` completes "cannot ...".
void refuse_subscriber_copy(const char* action);

// Stores what read_origin() has worked out, so that it no longer depends on the canary or on a
// subscription. An unsettled upgrade becomes Origin::own, so everything must have skipped first.
void renew_origin();

// Callers take turns. The row stays even if the transaction is rolled back.
void plant_canary();

}  // namespace idgen
