#pragma once

#include <memory>

#include "rows/datum.hpp"
#include "state/draft.hpp"
#include "tables/definitions.hpp"

namespace weir::tables {

/// The lane of the rows with these values of a partition key. It is part of the stored format.
/// Numbers of any width that are equal have one lane, as have equal texts.
[[nodiscard]] state::LaneId lane_for(rows::RowView key, std::span<const duckdb::LogicalType> types);

/// Which entries of an index are wanted. Values have exactly their columns' types, and a NULL among
/// them matches nothing.
struct Search {
  struct Bound {
    const rows::Datum* value = nullptr;
    bool is_included = true;
  };

  /// Among the table's. It must not be partial, and the parts that are searched must be columns.
  size_t index = 0;
  /// The values of its first parts.
  rows::RowView equal;
  /// For the part after those, by value whichever way it sorts. With either, NULLs are left out.
  Bound least;
  Bound greatest;
  bool is_backward = false;
  /// For sharing a partitioned table among threads.
  state::Lanes lanes = state::all_lanes;
  /// Also those rows of a window that wait for a slide or have expired.
  bool wants_unseen = false;
};

/// Reads a table's rows, in the order of an index. A partitioned table's come a lane at a time,
/// and from just one if the search fixes the partition key. A search for a whole unique key costs
/// one look-up. Not thread-safe, but see `state::Cursor`.
class Reader {
 public:
  explicit Reader(TableHandle table);
  ~Reader();

  /// Copies what it needs of the search.
  void open(state::Draft& draft, const Search& search = {});
  /// `row` has a place for each column, the hidden one too. False at the end.
  [[nodiscard]] bool next(std::span<rows::Datum> row);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::tables
