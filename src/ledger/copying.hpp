#pragma once

#include "ledger/custody.hpp"

/// Reading ledgers that take no more entries, and giving them more copies.
namespace weir::ledger {

/// Some entries from `from` on, from the first of the ledger's members that has any. None if no
/// member has answered with one. It moves that member to the front.
Task<std::vector<Entry>> fetch(Custody& custody, Ledger& ledger, EntryId from);

/// Whether `target` now has all that is needed of the ledger.
Task<bool> copy_to(Custody& custody, Ledger ledger, MemberId target);

/// Closes the ledger that the last owner has left open, after the last entry that it can have
/// acknowledged. It tries until it succeeds.
Task<> recover(Custody& custody);

/// Keeps each closed ledger on a write quorum of live members, and tells those what they can
/// forget. It never ends.
Task<> keep_repaired(Custody& custody);

}  // namespace weir::ledger
