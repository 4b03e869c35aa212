#pragma once

#include "circuits/bag.hpp"
#include "views/ledger.hpp"

/// A view's changes, and the differences between tables. Failures are raised.
namespace weir::views {

using circuits::Change;
using circuits::Changes;

[[nodiscard]] circuits::Types types_of(std::span<const rows::Field> columns);

/// Turns a view's rows into changes, as its circuit gives them, and back.
class ChangeForm {
 public:
  /// `table` is null for a derived stream.
  ChangeForm(const View& view, const tables::Table* table);

  /// Valid until the next call. It leaves out a hidden key.
  [[nodiscard]] Change encode(rows::RowView row, int64_t weight);
  /// `to` may have a place for a hidden key, which is left as it is.
  void decode(const Change& change, std::span<rows::Datum> to) const {
    codec_.decode(change.row(), to);
  }
  /// Whether the changes with one key are all of one row: at most its old and its new form.
  [[nodiscard]] bool is_keyed() const { return is_keyed_; }

  /// Gives the changes of each row together: a key's, or else each change by itself.
  void for_each_row(Changes changes, const std::function<void(Changes)>& visit) const;

 private:
  const circuits::Types types_;
  const rows::RowCodec codec_;
  const bool is_keyed_;
  std::vector<size_t> key_;
  Bytes bytes_;
};

/// The first changes of a bag, taken out of it. It parts no row's changes.
class TakenChanges {
 public:
  TakenChanges(state::Draft& draft, state::Place place, const ChangeForm& form, size_t usual_bytes);

  [[nodiscard]] Changes get() const { return changes_; }
  [[nodiscard]] bool is_last() const { return is_last_; }

 private:
  std::deque<Bytes> bytes_;
  std::vector<Change> changes_;
  bool is_last_ = true;
};

/// A table as a draft sees it. Without a table it has no rows.
struct Contents {
  const tables::Table* table = nullptr;
  state::Draft* draft = nullptr;
};

/// Gives the rows that only `before` has with -1, and those that only `after` has with 1. `pause`
/// is called with the bytes of each key's rows, once they have been given.
void for_each_difference(Contents before, Contents after,
                         const std::function<void(rows::RowView, int64_t)>& visit,
                         const std::function<void(size_t bytes)>& pause);

/// Those that can have the table's rows.
[[nodiscard]] std::vector<state::LaneId> lanes_of(const tables::Table& table);

}  // namespace weir::views
