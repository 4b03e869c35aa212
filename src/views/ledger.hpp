#pragma once

#include "base/wall_clock.hpp"
#include "circuits/operator.hpp"
#include "tables/definitions.hpp"

namespace weir::views {

using tables::ObjectId;
using tables::View;

/// How far a view has read one partition.
struct Position {
  /// A transaction that was open when its records were passed.
  struct Undecided {
    ProducerId producer;
    Offset first;
    /// Once it has committed: where to go on reading it.
    Offset unread;

    void fields(this auto& self, auto& visit) { visit(self.producer, self.first, self.unread); }
    friend bool operator==(const Undecided&, const Undecided&) = default;
  };

  Offset next;
  std::vector<Undecided> undecided;

  void fields(this auto& self, auto& visit) { visit(self.next, self.undecided); }
  friend bool operator==(const Position&, const Position&) = default;
};

/// What a view keeps besides its rows and its operators' state. It commits with them. Times are in
/// microseconds since 1970.
struct Ledger {
  /// The lists are by partition, and empty for a table.
  struct Input {
    std::vector<Position> positions;
    /// Where the view began to read.
    std::vector<Offset> starts;
    /// The greatest event time, and when a record was last read.
    std::vector<int64_t> latest;
    std::vector<int64_t> heard;
    int64_t watermark = circuits::no_time;

    void fields(this auto& self, auto& visit) {
      visit(self.positions, self.starts, self.latest, self.heard, self.watermark);
    }
  };
  /// Who is yet to get the changes in the view's owed space.
  enum class Owed : uint8_t { nobody, followers, table_and_followers };

  std::vector<Input> inputs;
  /// What `now()` was in the last step.
  int64_t now = 0;
  int64_t computed_at = 0;
  int64_t late_count = 0;
  /// The rows that are left out now, and how many have been put in `weir_errors`.
  int64_t fault_count = 0;
  int64_t kept_count = 0;
  /// Why it is no longer kept up to date, or empty.
  std::string failure;
  /// Why its last scheduled recomputation failed, or empty.
  std::string setback;
  /// Records that it has read have been erased.
  bool needs_rebuild = false;
  Owed owed = Owed::nobody;
  /// The numbers of the rows that wait to be sent to a derived stream.
  int64_t outbox_first = 0;
  int64_t outbox_end = 0;

  /// Nothing for a view that has not taken its first step.
  [[nodiscard]] static std::optional<Ledger> load(state::Draft& draft, const View& view);
  void store(state::Draft& draft, const View& view) const;

  void fields(this auto& self, auto& visit) {
    visit(self.inputs, self.now, self.computed_at, self.late_count, self.fault_count,
          self.kept_count, self.failure, self.setback, self.needs_rebuild, self.owed,
          self.outbox_first, self.outbox_end);
  }
};

}  // namespace weir::views
