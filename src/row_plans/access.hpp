#pragma once

#include <exception>
#include <mutex>

#include "row_plans/machine.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::row_plans {

/// Lets DuckDB use a machine's transaction, from any of its threads.
class MachineAccess final : public sql_streams::TableAccess {
 public:
  /// Binding reads no rows, so the transaction need not depend on the streams that it names.
  enum class Purpose { binding, running };
  MachineAccess(Machine& machine, Purpose purpose) : machine_(machine), purpose_(purpose) {}

  const tables::Definitions& definitions() override;
  streams::Cut cut_for(StreamId stream) override;
  void with_draft(const std::function<void(state::Draft&)>& read) override;
  void call(const tables::RoutineHandle& routine, rows::RowView arguments,
            const std::function<void(rows::RowView)>& take) override;
  void with_transaction(const std::function<void(tables::Transaction&)>& work) override;

  /// Raises if the work is to stop. It does not wait for a thread that is using the transaction.
  void check_time();
  /// Throws what a call first failed with, if any did. DuckDB would lose part of it.
  void rethrow() const;
  [[nodiscard]] const std::vector<StreamId>& streams() const { return streams_; }

 private:
  void exclusively(const std::function<void()>& work);

  Machine& machine_;
  const Purpose purpose_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::optional<streams::Cut> binding_cut_;
  std::vector<StreamId> streams_;
};

}  // namespace weir::row_plans
