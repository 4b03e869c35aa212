#pragma once

#include "base/bytes.hpp"
#include "journal/format.hpp"
#include "record/batch.hpp"
#include "shard/compaction_state.hpp"
#include "shard/requests.hpp"

/// The entries of a shard's journal. Each body starts with the struct of the same name.
namespace weir::shard::entry {

/// Followed by the batch.
struct Batch {
  static constexpr journal::EntryType type = 1;
  PartitionKey key;
  record::TimestampRange timestamps;

  void fields(this auto& self, auto& visit) {
    visit(self.key, self.timestamps.least, self.timestamps.greatest);
  }
};

/// Followed by the partition's due index page.
struct Page {
  static constexpr journal::EntryType type = 2;
  PartitionKey key;

  void fields(this auto& self, auto& visit) { visit(self.key); }
};

/// Drops the records below `start`.
struct Trim {
  static constexpr journal::EntryType type = 3;
  PartitionKey key;
  Offset start;

  void fields(this auto& self, auto& visit) { visit(self.key, self.start); }
};

/// Takes over a partition from another shard.
struct Adopt {
  static constexpr journal::EntryType type = 4;
  PartitionKey key;
  ByteView image;

  void fields(this auto& self, auto& visit) { visit(self.key, self.image); }
};

/// Forgets partitions that have been deleted, or adopted by another shard.
struct Release {
  static constexpr journal::EntryType type = 5;
  PartitionRange range;

  void fields(this auto& self, auto& visit) { visit(self.range); }
};

/// Freezes the extents that the partition has in memory.
struct Freeze {
  static constexpr journal::EntryType type = 6;
  PartitionKey key;

  void fields(this auto& self, auto& visit) { visit(self.key); }
};

/// Replaces the partition's frozen extents with the rewriter's.
struct Splice {
  static constexpr journal::EntryType type = 7;
  PartitionKey key;
  ByteView extents;
  CompactionState compaction;

  void fields(this auto& self, auto& visit) { visit(self.key, self.extents, self.compaction); }
};

/// A splice that removes committed records.
struct Revise {
  static constexpr journal::EntryType type = 8;
  Splice splice;
  OffsetRange removed_within;

  void fields(this auto& self, auto& visit) {
    visit(self.splice, self.removed_within.first, self.removed_within.end);
  }
};

}  // namespace weir::shard::entry
