#include "row_plans/access.hpp"

#include <algorithm>
#include <duckdb/common/exception.hpp>

#include "dialect/duckdb_errors.hpp"

namespace weir::row_plans {

const tables::Definitions& MachineAccess::definitions() {
  return *machine_.transaction().definitions();
}

streams::Cut MachineAccess::cut_for(StreamId stream) {
  tables::Transaction& transaction = machine_.transaction();
  if (purpose_ == Purpose::running) {
    std::optional<streams::Cut> cut;
    exclusively([&] { cut = transaction.cut_for(stream); });
    return *cut;
  }
  if (!std::ranges::contains(streams_, stream)) streams_.push_back(stream);
  if (!binding_cut_) {
    sql::Outcome<void> patience;
    const Result<commits::View> view = transaction.database().log().view([&] {
      patience = sql::catching([&] { transaction.check_time(); });
      return !patience;
    });
    sql::or_raise(patience);
    binding_cut_ = sql::or_raise(view.transform_error(sql::to_failure)).cut;
  }
  return *binding_cut_;
}

void MachineAccess::with_draft(const std::function<void(state::Draft&)>& read) {
  exclusively([&] { read(machine_.transaction().draft()); });
}

void MachineAccess::call(const tables::RoutineHandle& routine, rows::RowView arguments,
                         const std::function<void(rows::RowView)>& take) {
  exclusively([&] {
    machine_.linkage().callee(routine).call(arguments, [&](rows::RowView row) {
      take(row);
      return true;
    });
  });
}

void MachineAccess::with_transaction(const std::function<void(tables::Transaction&)>& work) {
  exclusively([&] { work(machine_.transaction()); });
}

void MachineAccess::check_time() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) machine_.transaction().check_time();
}

void MachineAccess::rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

void MachineAccess::exclusively(const std::function<void()>& work) {
  if (purpose_ == Purpose::binding) return work();
  const std::scoped_lock lock(mutex_);
  try {
    if (!failure_) work();
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (failure_) throw duckdb::InterruptException();
}

}  // namespace weir::row_plans
