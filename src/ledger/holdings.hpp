#pragma once

#include <map>

#include "journal/recovery.hpp"
#include "ledger/protocol.hpp"

namespace weir::ledger {

/// What one member has of all chains, and the journal entries that say so. Not thread-safe.
class Holdings {
 public:
  enum EntryType : journal::EntryType {
    /// A `StoredEntry`, and then its bytes.
    entry_type,
    /// A `Note`.
    note_type,
    /// A `Note` for every chain, which outdates what came before but for the entries' bytes.
    census_type,
  };

  struct StoredEntry {
    ShardId shard;
    LedgerId ledger;
    EntryId id;
    uint32_t checksum = 0;

    void fields(this auto& self, auto& visit) {
      visit(self.shard, self.ledger, self.id, self.checksum);
    }
  };
  /// Where an entry's bytes are.
  struct Place {
    journal::Location location;
    uint32_t checksum = 0;
  };

  [[nodiscard]] Status replay(const journal::StoredEntry& stored);
  /// Part of the journal is damaged, so until the next census any ledger may have had more.
  void note_gap() { knows_ends_ = false; }
  [[nodiscard]] bool knows_ends() const { return knows_ends_; }

  [[nodiscard]] Epoch epoch(ShardId shard) const;
  /// Takes what the request says of its chain, and tells whether any of that is new.
  bool learn(const Request& request);
  /// The entry of the request's ledger that it needs next.
  [[nodiscard]] EntryId end(const Request& request) const;
  [[nodiscard]] bool has_forgotten(const Request& request) const;
  void add(const StoredEntry& entry, const journal::Location& bytes);
  /// For a read.
  [[nodiscard]] std::vector<Place> find(const Request& request) const;

  [[nodiscard]] Bytes note(ShardId shard) const;
  [[nodiscard]] size_t max_note_bytes(ShardId shard) const;
  [[nodiscard]] Bytes census() const;
  /// The earliest that has an entry.
  [[nodiscard]] std::optional<journal::FileId> first_needed_file() const;

 private:
  struct Copy {
    EntryId end;
    /// Those that are damaged are missing.
    std::map<EntryId, Place> places;
  };
  struct Share {
    Epoch epoch;
    EntryId trimmed;
    LedgerId oldest_ledger;
    std::map<LedgerId, Copy> copies;
  };
  struct Note;

  [[nodiscard]] const Copy* find_copy(const Request& request) const;
  bool take(const Note& note);

  std::map<ShardId, Share> shares_;
  bool knows_ends_ = true;
};

}  // namespace weir::ledger
