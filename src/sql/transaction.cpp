#include "sql/transaction.hpp"

#include <algorithm>

#include "base/result.hpp"

namespace weir::sql {

constexpr size_t max_savepoints = 10'000;

Outcome<void> Transaction::set(Settings::Index setting, std::string_view value, bool is_local) {
  WEIR_LET(in_force, now_.in_force.with(setting, value));
  if (!is_local) {
    WEIR_LET(after_commit, now_.after_commit.with(setting, value));
    now_.after_commit = now_.after_commit == now_.in_force ? in_force : after_commit;
  }
  now_.in_force = in_force;
  return {};
}

void Transaction::set_all(const Settings& settings) {
  now_ = {settings.with_modes_of(now_.in_force), settings};
}

void Transaction::commit() {
  committed_ = now_.after_commit;
  rollback();
}

void Transaction::rollback() {
  committed_ = committed_.with_default_modes();
  now_ = {committed_, committed_};
  savepoints_.clear();
  status_ = TransactionStatus::idle;
}

Outcome<void> Transaction::save(const std::string& name, const Progress& progress) {
  WEIR_TRY(require_block());
  if (savepoints_.size() == max_savepoints) {
    return refuse(Condition::program_limit_exceeded,
                  "a transaction can hold {} savepoints; release some", max_savepoints);
  }
  savepoints_.push_back({name, now_, progress});
  return {};
}

Outcome<void> Transaction::release(const std::string& name) {
  WEIR_TRY(unwind_to(name));
  savepoints_.pop_back();
  return {};
}

Outcome<Progress> Transaction::rollback_to(const std::string& name) {
  WEIR_TRY(unwind_to(name));
  now_ = savepoints_.back().snapshot;
  status_ = TransactionStatus::open;
  return savepoints_.back().progress;
}

Outcome<void> Transaction::require_block() const {
  if (status_ != TransactionStatus::idle) return {};
  return refuse(Condition::no_active_sql_transaction,
                "savepoints can only be used in transaction blocks");
}

Outcome<void> Transaction::unwind_to(const std::string& name) {
  WEIR_TRY(require_block());
  const auto found = std::ranges::find_last(savepoints_, name, &Savepoint::name);
  if (found.empty()) {
    return refuse(Condition::invalid_savepoint_specification, R"(savepoint "{}" does not exist)",
                  name);
  }
  savepoints_.erase(found.begin() + 1, savepoints_.end());
  return {};
}

}  // namespace weir::sql
