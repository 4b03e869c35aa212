#pragma once

#include "routines/library.hpp"

/// Fires triggers and slides windows, within a transaction.
namespace weir::reactions {

/// One trigger, with its WHEN. Failures are raised.
class Firing {
 public:
  virtual ~Firing() = default;

  /// Whether WHEN holds.
  [[nodiscard]] virtual bool applies(rows::RowView old_row, rows::RowView new_row) = 0;
  /// As `TriggerBody::fire`, within a frame of its own.
  virtual bool fire(const routines::TriggerBody::Event& event,
                    std::span<rows::Datum> result = {}) = 0;
  /// The follow-up may have been made for other columns, or for a trigger that this has replaced.
  virtual void follow_up(const tables::Followup& followup) = 0;
  [[nodiscard]] virtual const routines::Reach& reach() = 0;
};

/// A machine with all that it needs to run any statement. Not thread-safe.
class Processor final : private row_plans::Linkage {
 public:
  Processor(const row_plans::Machine::Services& services, const Caller& caller);
  ~Processor() override;

  [[nodiscard]] row_plans::Machine& machine() { return machine_; }
  [[nodiscard]] tables::Transaction& transaction() { return machine_.transaction(); }
  [[nodiscard]] routines::Library& routines() { return routines_; }

  /// Drops what has been compiled if it is out of date, and gives the machine's generation. Call it
  /// after beginning or redefining, while nothing runs, and use nothing of another generation.
  uint64_t refresh();

  /// It compiles at once.
  [[nodiscard]] Firing& firing(const tables::TriggerHandle& trigger);
  /// Runs an AFTER COMMIT trigger, whose WHEN has been asked already.
  void follow_up(const tables::Followup& followup);

  /// For records that are already in the stream: the reactions of just these triggers and windows,
  /// whatever their state. Call `begin`, `after` for each record, and `end`.
  [[nodiscard]] std::unique_ptr<row_plans::Reactions> reactions_of(
      const row_plans::Relation& stream, std::span<const tables::ObjectId> listeners);
  /// The outermost trigger or window that was at work when the last failure was raised.
  [[nodiscard]] tables::ObjectId culprit() const;

  /// Tells how often each trigger has fired since the last call.
  void take_firings(const std::function<void(tables::ObjectId, uint64_t)>& take);

  /// For the other files of this folder.
  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  row_plans::Callee& callee(const tables::RoutineHandle& routine) override;
  std::unique_ptr<row_plans::Reactions> reactions(const row_plans::Relation& relation,
                                                  tables::Operations operations,
                                                  std::span<const size_t> updated) override;

  row_plans::Machine machine_;
  routines::Library routines_;
  std::unique_ptr<State> state_;
};

}  // namespace weir::reactions
