#include "sql/session.hpp"
#include "sql/stream_actions.hpp"

/// The statements about a session's transaction and settings, and those that change streams.
namespace weir::sql {

Outcome<Completion> Session::run(const Command& command) {
  using Kind = Command::Kind;
  const bool had_failed = status() == TransactionStatus::failed;
  if (command.kind != Kind::commit && command.kind != Kind::rollback &&
      command.kind != Kind::rollback_to) {
    WEIR_TRY(check_usable());
  }
  WEIR_TRY(perform(command));
  return Completion{std::string(had_failed ? "ROLLBACK" : command.tag)};
}

Outcome<void> Session::perform(const Command& command) {
  using Kind = Command::Kind;
  switch (command.kind) {
    case Kind::begin:
      return begin(command);
    case Kind::commit:
    case Kind::rollback:
      return end(command);
    case Kind::savepoint:
      return workspace_.save(command.name);
    case Kind::release:
      return workspace_.transaction().release(command.name);
    case Kind::rollback_to:
      return workspace_.rollback_to(command.name).transform([&](uint64_t loans) {
        cursors_.close_since(loans);
      });
    case Kind::set:
      return assign(command.assignments);
    case Kind::reset_all:
      workspace_.transaction().set_all(defaults_);
      return {};
    case Kind::deallocate:
      WEIR_TRY(find_prepared(command.name));
      deallocate(command.name);
      return {};
    case Kind::discard_all:
      if (status() != TransactionStatus::idle) {
        return refuse(Condition::active_sql_transaction,
                      "DISCARD ALL cannot run inside a transaction block");
      }
      workspace_.transaction().set_all(defaults_);
      WEIR_TRY(perform({Kind::deallocate_all}));
      WEIR_TRY(perform({Kind::discard_sequences}));
      return perform({Kind::close_all});
    case Kind::deallocate_all:
      std::erase_if(prepared_, [](const auto& entry) { return !entry.first.empty(); });
      return {};
    case Kind::close:
      return cursors_.close(command.name);
    case Kind::close_all:
      cursors_.close_all();
      cursors_closed_ = true;
      return {};
    case Kind::discard_sequences:
      workspace_.tables().forget_sequence_values();
      return {};
    case Kind::discard_nothing:
      return {};
    case Kind::stream_statement:
      return change_streams(command);
  }
  std::unreachable();
}

Outcome<void> Session::change_streams(const Command& command) {
  WEIR_LET(runner, workspace_.borrow_reader());
  // A rollback could not undo it, and it could pull a stream from under the rows that wait.
  if (!runs_in_block(command.on_streams)) WEIR_TRY(workspace_.check_outside_block(command.tag));
  WEIR_LET(effects, run_stream_statement(command.on_streams,
                                         {workspace_.engine(), *runner, workspace_.caller(),
                                          settings(), workspace_.cancel(), workspace_.tables()}));
  if (effects.undo) workspace_.on_rollback(std::move(effects.undo));
  workspace_.known_targets().clear();
  for (std::string& notice : effects.notices) {
    workspace_.notify(Condition::successful_completion, std::move(notice));
  }
  return {};
}

Outcome<void> Session::assign(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) {
    WEIR_LET(setting, Settings::find(assignment.setting));
    const std::string value = assignment.value.value_or(defaults_[setting]);
    // Only DuckDB knows which time zones exist, so it tries the value before it is kept.
    WEIR_LET(changed, settings().with(setting, value));
    WEIR_LET(runner, workspace_.borrow());
    WEIR_TRY(runner->apply(changed, process_id()));
    WEIR_TRY(workspace_.transaction().set(setting, value, assignment.is_local));
  }
  return {};
}

Outcome<void> Session::begin(const Command& command) {
  if (status() != TransactionStatus::idle) {
    workspace_.notify(Condition::active_sql_transaction,
                      "there is already a transaction in progress");
  }
  WEIR_TRY(assign(command.assignments));
  workspace_.begin();
  return {};
}

Outcome<void> Session::end(const Command& command) {
  if (status() == TransactionStatus::idle) {
    if (command.chains) {
      return refuse(Condition::no_active_sql_transaction,
                    "{} AND CHAIN can only be used in transaction blocks", command.tag);
    }
    workspace_.notify(Condition::no_active_sql_transaction, "there is no transaction in progress");
  }
  const Settings before = settings();
  if (command.kind == Command::Kind::commit && status() != TransactionStatus::failed) {
    WEIR_TRY(commit());
  } else {
    rollback();
  }
  if (!command.chains) return {};
  Command next{};
  for (const char* mode : {"transaction_isolation", "transaction_read_only"}) {
    next.assignments.push_back({mode, before[Settings::find(mode).value()], true});
  }
  return begin(next);
}

Outcome<void> Session::commit() {
  Outcome<void> outcome = cursors_.hold().and_then([&] { return workspace_.commit(); });
  if (outcome) {
    cursors_.keep_held();
    cursors_.close_since(0);
    cursors_closed_ = true;
  } else {
    rollback();
  }
  return outcome;
}

void Session::rollback() {
  cursors_.close_since(0);
  cursors_closed_ = true;
  workspace_.rollback();
}

}  // namespace weir::sql
