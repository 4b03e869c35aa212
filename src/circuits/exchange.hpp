#pragma once

#include <ranges>

#include "circuits/batches.hpp"

namespace weir::circuits {

struct SortKey {
  size_t column = 0;
  bool is_descending = false;
  /// Absent if NULL sorts as the greatest value.
  std::optional<bool> has_nulls_first;
};

/// How rows are grouped, ordered and stored.
struct Layout {
  Types types;
  /// The first so many columns are the row. The others are only there to be keys.
  size_t width = 0;
  std::vector<size_t> key;
  std::vector<SortKey> sort;
  /// A row with a NULL in one of these is `is_null`.
  std::vector<size_t> strict;

  [[nodiscard]] std::span<const duckdb::LogicalType> row_types() const {
    return std::span(types).first(width);
  }
};

/// A row as bytes: its key, its sort key, and its stored form. They sort in that order.
struct Change {
  ByteView bytes;
  uint32_t key_size = 0;
  uint32_t row_start = 0;
  int64_t weight = 0;
  bool is_null = false;

  [[nodiscard]] ByteView key() const { return bytes.substr(0, key_size); }
  [[nodiscard]] ByteView sort() const { return bytes.substr(key_size, row_start - key_size); }
  [[nodiscard]] ByteView row() const { return bytes.substr(row_start); }
};
using Changes = std::span<const Change>;

/// The runs of changes that have one key.
[[nodiscard]] inline auto by_key(Changes changes) {
  return changes | std::views::chunk_by([](const Change& one, const Change& other) {
           return one.key() == other.key();
         });
}

/// Follows every key that begins with `prefix`.
[[nodiscard]] inline Bytes past(ByteView prefix) { return Bytes(prefix).append("\xff\xff"); }
/// `prefix`, and the sort key of a time that is in rising order.
[[nodiscard]] Bytes at_time(ByteView prefix, int64_t time);

/// Which part has a key. It is part of the stored format.
[[nodiscard]] size_t part_for(ByteView key, size_t part_count);

/// Takes one part's changes for an operator, and brings each to the part that has its key.
class Exchange {
 public:
  /// With `is_central`, all go to the first part.
  Exchange(Part& part, const Layout& layout, bool is_central = false);

  void add(const Batch& batch);
  /// For bytes that the caller has put together.
  void add(const Change& change);
  [[nodiscard]] size_t pending() const { return pending_; }

  /// The changes for this part, from the exchanges that `of` picks from the operator's peers. They
  /// are sorted, with equal rows made one, and valid until `reset`.
  template <typename Owner, typename Pick>
  [[nodiscard]] Changes gather(const Owner& owner, Pick of) {
    gathered_.clear();
    for (Operator* peer : owner.peers) append_from(std::invoke(of, static_cast<Owner&>(*peer)));
    return consolidate();
  }
  /// The same, unsorted: those of each part in turn, in the order of adding.
  Changes append_from(const Exchange& source);
  void reset();

 private:
  struct Outbox {
    Bytes bytes;
    /// Their bytes follow each other, and only their sizes are set.
    std::vector<Change> changes;
  };

  Changes consolidate();

  Part& part_;
  const Layout& layout_;
  const rows::RowCodec codec_;
  std::vector<Outbox> outboxes_;
  size_t pending_ = 0;
  BatchReader reader_;
  Bytes bytes_;
  std::vector<Change> gathered_;
};

}  // namespace weir::circuits
