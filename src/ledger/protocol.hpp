#pragma once

#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "base/result.hpp"

/// A shard's journal, replicated: a *chain* of *ledgers*, each written whole to a few nodes. See
/// docs/ledger-protocol.md.
namespace weir::ledger {

/// Names one life of a node's disk. A disk that has been wiped or damaged gets another.
using MemberId = Quantity<struct MemberTag, uint64_t>;
/// Rises each time that a chain is taken over.
using Epoch = Quantity<struct EpochTag, uint64_t>;
/// These two count from 0 through the whole chain.
using LedgerId = Quantity<struct LedgerTag, uint64_t>;
using EntryId = Quantity<struct EntryTag, uint64_t>;

struct Entry {
  [[nodiscard]] static Entry make(EntryId id, ByteView bytes, Pin owner);
  [[nodiscard]] bool is_intact(EntryId id) const;

  ByteView bytes;
  /// Keeps them.
  Pin owner;
  /// It goes with them from the writer to every reader.
  uint32_t checksum = 0;
};

struct Ledger {
  LedgerId id;
  EntryId first;
  /// Its end counts only then.
  bool is_closed = false;
  EntryId end;
  /// While it is open, those that it is sent to. Then, those that have all of it.
  std::vector<MemberId> members;
  size_t ack_quorum = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.id, self.first, self.is_closed, self.end, self.members, self.ack_quorum);
  }
  friend bool operator==(const Ledger&, const Ledger&) = default;
};

struct Chain {
  Epoch epoch;
  /// Tells apart two that would take it over with one epoch.
  uint64_t owner = 0;
  /// The entries before this are not needed any more.
  EntryId trimmed;
  /// Of the closed ledgers.
  EntryId end;
  LedgerId next_ledger;
  /// Oldest first, and only the last may be open. A closed one has an entry that is needed.
  std::vector<Ledger> ledgers;

  [[nodiscard]] const Ledger* open_ledger() const {
    return ledgers.empty() || ledgers.back().is_closed ? nullptr : &ledgers.back();
  }
  /// Closes the open ledger, which `holders` have up to `end`.
  void close(EntryId at, std::vector<MemberId> holders);
  void trim(EntryId before);

  void fields(this auto& self, auto& visit) {
    visit(self.epoch, self.owner, self.trimmed, self.end, self.next_ledger, self.ledgers);
  }
  friend bool operator==(const Chain&, const Chain&) = default;
};

/// Every request fences: once it is answered, the member takes no entry from an earlier epoch.
struct Request {
  enum class Kind : uint8_t {
    /// A member keeps no gaps, so it ignores entries that do not follow those that it has.
    append,
    read,
    /// Answered after a write to the disk, which shows that the member works.
    probe,
  };

  [[nodiscard]] static Request about(ShardId shard, const Chain& chain, Kind kind, MemberId to,
                                     const Ledger& ledger = {});

  Kind kind = Kind::probe;
  MemberId to;
  ShardId shard;
  Epoch epoch;
  /// The member forgets what comes before these.
  EntryId trimmed;
  LedgerId oldest_ledger;

  LedgerId ledger;
  EntryId ledger_first;
  EntryId from;
  /// Of an append.
  std::vector<Entry> entries;
  /// A read gives entries until they have this many bytes.
  size_t wanted_bytes = 0;
};

struct Reply {
  enum class Verdict : uint8_t {
    /// It cannot say what it has had, as when its disk has been lost. This is no denial.
    unknown,
    /// It has durably had the ledger's entries before `end`, and denies the others.
    known,
    /// It has heard from a later epoch.
    fenced,
  };

  Verdict verdict = Verdict::unknown;
  EntryId end;
  /// Of a read, up to the first that it lacks or finds damaged. Any verdict may have some.
  std::vector<Entry> entries;
};

}  // namespace weir::ledger
