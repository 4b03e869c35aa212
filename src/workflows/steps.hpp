#pragma once

#include "dialect/duckdb_errors.hpp"
#include "workflows/listeners.hpp"
#include "workflows/progress.hpp"
#include "workflows/tallies.hpp"

namespace weir::workflows {

/// Runs steps, each a transaction to its user, within a processor's serial transaction, and deals
/// with their failures. Not thread-safe.
class Steps {
 public:
  explicit Steps(reactions::Processor& processor)
      : processor_(processor), transaction_(processor.transaction()) {}

  [[nodiscard]] reactions::Processor& processor() const { return processor_; }

  /// If `work` fails it is undone. A cancel is no failure of the step's, and is raised.
  template <typename Work>
  [[nodiscard]] sql::Outcome<void> run(const Work& work) {
    if (doom) [[unlikely]]
      return std::unexpected(*doom);
    const tables::Transaction::Mark mark = transaction_.mark();
    try {
      const tables::Transaction::Frame frame(transaction_, tables::Transaction::Frame::Kind::step);
      work();
      return {};
    } catch (const std::exception& exception) {
      transaction_.undo(mark);
      if (transaction_.surroundings.check_cancel) transaction_.surroundings.check_cancel();
      return std::unexpected(sql::translate(exception, {}));
    }
  }

  /// While it is set, every step fails with it at once.
  std::optional<sql::Failure> doom;

  /// Adds a row to `weir_errors`. `error` need only say what a retry is to run, and show it.
  void keep(const Listener& culprit, const sql::Failure& failure, const Origin& origin,
            KeptError error);
  /// For ON ERROR PAUSE. A runner pauses the trigger once this has been committed.
  void halt(const Listener& culprit, const sql::Failure& failure, const Origin& origin);

  [[nodiscard]] Progress progress_of(const Listener& listener) const;

  /// A point to come back to.
  struct Mark {
    tables::Transaction::Mark transaction;
    size_t mishaps = 0;
  };
  [[nodiscard]] Mark mark() { return {transaction_.mark(), mishaps_.size()}; }
  void undo(const Mark& mark);

  /// Whether any step since the last `clear` has halted its trigger.
  [[nodiscard]] bool has_halted() const { return first_halt_ < mishaps_.size(); }
  [[nodiscard]] std::span<const Mishap> mishaps() const { return mishaps_; }
  /// Call it when the transaction has ended.
  void clear();

 private:
  reactions::Processor& processor_;
  tables::Transaction& transaction_;
  std::vector<Mishap> mishaps_;
  size_t first_halt_ = SIZE_MAX;
};

}  // namespace weir::workflows
