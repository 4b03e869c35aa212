#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "circuits/aggregate.hpp"
#include "state/key_head.hpp"

namespace weir::circuits {

/// Adds up one part's changes to an aggregation within a step, so that the stored state is touched
/// once for each group.
class Groups {
 public:
  struct Group {
    Bytes key;
    rows::Row columns;
    int64_t weight = 0;
    /// For each measure. One that goes by `values` has nothing here.
    std::vector<Total> totals;
    /// How much of the key chooses its part.
    size_t shared_size = 0;

    [[nodiscard]] ByteView shared_key() const { return ByteView(key).substr(0, shared_size); }
  };
  using Listed = std::pair<state::KeyHead, const Group*>;

  Groups(Part& part, const Aggregation& aggregation);

  void add(const Batch& batch);
  /// Adds those that `part` has to `to`, by `Group::shared_key`.
  void list_for(const Part& part, std::vector<Listed>& to) const;
  /// By their keys.
  static void sort(std::span<Listed> listed);
  [[nodiscard]] size_t size() const { return by_key_.size(); }
  [[nodiscard]] bool keeps_values() const;
  void reset();

 private:
  const Layout no_layout_;

 public:
  /// The changes to the weights of values. The sort key is the measure's number and the value.
  Exchange values;

 private:
  [[nodiscard]] bool goes_by_values(const Measure& measure) const {
    return measure.is_extreme() ? !plan_.is_append_only : measure.is_distinct;
  }
  [[nodiscard]] Group& group_of(size_t row);
  void find_groups(const Batch& batch);
  void add_to_totals(size_t place, const Batch& batch);
  void add_value(size_t place, const Group& group, const rows::Datum& value, int64_t weight);

  Part& part_;
  const Aggregation& plan_;
  std::deque<rows::RowCodec> value_codecs_;
  /// Those beyond the ones in `by_key_` are left from earlier steps, to be used again.
  std::deque<Group> groups_;
  absl::flat_hash_map<ByteView, Group*> by_key_;

  BatchReader reader_;
  /// For each row of the batch at hand.
  std::vector<Group*> row_groups_;
  /// For each entry of the dictionary that the only group column is, if it is.
  std::vector<Group*> entry_groups_;
  Bytes bytes_;
};

}  // namespace weir::circuits
