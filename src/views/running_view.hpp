#pragma once

#include "views/binding.hpp"
#include "views/outbox.hpp"
#include "views/result_table.hpp"
#include "workflows/kept_errors.hpp"

namespace weir::views {

/// Thrown for a failure that is one view's own. It is no `std::exception`, so it is blamed once.
struct Mishap {
  ObjectId view;
  sql::Failure failure;
};

/// Marks the entries of `weir_errors` that a materialized view has made.
constexpr const char* view_context = "materialized view";

/// One view at work: its circuit, its ledger and its rows. Failures are raised, and after one the
/// workbench must be rolled back and this destroyed. One thread, but for `push`.
class RunningView {
 public:
  /// `table` is null for a derived stream. Without a plan it has no circuit.
  RunningView(Workbench& bench, tables::ViewHandle definition, tables::TableHandle rows,
              std::shared_ptr<const Planned> planned);

  [[nodiscard]] bool has_circuit() const { return circuit_ != nullptr && ledger.failure.empty(); }
  [[nodiscard]] const circuits::Plan& plan() const { return *planned_->plan; }
  [[nodiscard]] circuits::Circuit& circuit() const { return *circuit_; }
  /// Whether its circuit reads the input at this place.
  [[nodiscard]] bool reads(size_t input) const {
    return has_circuit() && plan().inputs[input].node;
  }
  /// Whether time alone can change it.
  [[nodiscard]] bool is_timed() const;
  [[nodiscard]] std::string name() const;

  /// Each part may be pushed by a thread of its own.
  void push(size_t part, size_t input, const circuits::Batch& batch);
  /// For a table or a view, whose rows have these columns.
  void expect_rows(size_t input, std::span<const std::string> names);
  void push_row(size_t input, rows::RowView row, int64_t weight);

  /// Ends a step, stores its changes, and gives them to `take`. True if another step should follow.
  /// One that `is_interim` may leave work to the next that is not.
  bool step(bool is_interim, const std::function<void(Changes)>& take = nullptr);
  void store(Changes changes);

  /// Counts a row that is left out, and keeps it in `weir_errors`. `event` is JSON.
  void note_fault(const sql::Failure& failure, std::string event,
                  const workflows::Origin& origin = {});
  void note_fault(const sql::Failure& failure, rows::RowView row);
  /// Just keeps it there, for a row that the view has but could not pass on.
  void keep(const sql::Failure& failure, rows::RowView row);
  void fail(std::string reason);
  /// Call it before each commit.
  void save();

  template <typename Work>
  auto blaming(const Work& work) const {
    try {
      return work();
    } catch (const std::exception& exception) {
      throw Mishap{view->id, sql::translate(exception, {})};
    }
  }

  const tables::ViewHandle view;
  const tables::TableHandle table;
  Ledger ledger;
  /// The ledger has changed.
  bool is_dirty = false;
  /// The latest events that it has read were all dated too far ahead.
  bool has_early_events = false;
  /// It is not defined yet, so it sends nothing to a stream.
  bool is_being_built = false;
  ChangeForm form{*view, table.get()};
  /// Just one of these is set.
  std::optional<ResultTable> result;
  std::optional<Outbox> outbox;

 private:
  struct RowInput {
    std::vector<size_t> places;
    std::unique_ptr<circuits::BatchWriter> writer;
    size_t next_part = 0;
  };

  void keep(const sql::Failure& failure, std::string event, const workflows::Origin& origin);

  Workbench& bench_;
  const std::shared_ptr<const Planned> planned_;
  std::unique_ptr<circuits::Circuit> circuit_;
  std::vector<RowInput> row_inputs_;
  bool is_first_ = false;
  std::atomic<bool> has_input_ = false;
  bool has_timers_left_ = false;
  /// False at first, since a crash may have come between two steps.
  bool is_settled_ = false;
};

}  // namespace weir::views
