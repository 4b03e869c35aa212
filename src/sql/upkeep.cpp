#include "sql/upkeep.hpp"

#include <future>

#include "dialect/duckdb_errors.hpp"
#include "sql_streams/stream_database.hpp"
#include "tables/database.hpp"
#include "views/service.hpp"

namespace weir::sql {
namespace {

constexpr std::chrono::milliseconds cancel_check_interval(10);

Outcome<void> vacuum_storage(const ActionContext& context, const streams::StreamHandle& stream,
                             streams::Vacuum kind) {
  return await_storage(context.cancel, [&](Callback<Status> done) {
    return context.engine.streams().vacuum(context.caller, stream, std::move(done), kind);
  });
}

/// The steps note their work in the log, and a server that starts from tier 2 alone must find that.
Outcome<void> take_steps(const ActionContext& context, const std::vector<Upkeep>& steps,
                         const streams::StreamHandle& stream) {
  // One stream's failure must not keep the later steps from the other streams.
  Status outcome;
  for (const Upkeep& step : steps) {
    Status taken = step(context.caller, stream, [&] { return !context.cancel.check(); });
    WEIR_TRY(context.cancel.check());
    if (outcome) outcome = std::move(taken);
  }
  WEIR_TRY(await_tier2(context.engine.streams(), context.cancel));
  return outcome.transform_error(to_failure);
}

Outcome<void> tend_tables(const ActionContext& context,
                          Status (commits::Log::*step)(const commits::Log::IsCancelled&)) {
  const tables::Database* database = context.engine.services().tables;
  if (database == nullptr) return {};
  const Status done = (database->log().*step)([&] { return !context.cancel.check(); });
  WEIR_TRY(context.cancel.check());
  return done.transform_error(to_failure);
}

}  // namespace

Outcome<void> vacuum(const ActionContext& context, const streams::StreamHandle& stream) {
  return vacuum_storage(context, stream, streams::Vacuum::plain);
}

Outcome<void> vacuum_fully(const ActionContext& context, const streams::StreamHandle& stream) {
  if (context.tables.has_joined()) {
    return refuse(Condition::active_sql_transaction,
                  "VACUUM FULL cannot run in a transaction that has used a table");
  }
  if (views::Service* const views = context.engine.services().views) {
    WEIR_TRY(catching(
        [&] { views->forget_changes(context.caller, [&] { or_raise(context.cancel.check()); }); }));
  }
  // Events that transactions have emitted are in the log of tables too.
  WEIR_TRY(tend_tables(context, &commits::Log::scrub));
  // Damage in any object fails this, and is no reason to keep erased records in the others.
  const Outcome<void> vacuumed = vacuum_storage(context, stream, streams::Vacuum::full);
  WEIR_TRY(context.cancel.check());
  WEIR_TRY(
      context.engine.database().forget_removed(context.caller, stream).transform_error(to_failure));
  const Outcome<void> derived =
      take_steps(context, context.engine.services().full_vacuum_steps, stream);
  return vacuumed ? derived : vacuumed;
}

Outcome<void> checkpoint(const ActionContext& context) {
  WEIR_TRY(tend_tables(context, &commits::Log::checkpoint));
  // First too, so that the records are safe even if something cannot be derived from them.
  WEIR_TRY(await_tier2(context.engine.streams(), context.cancel));
  return take_steps(context, context.engine.services().checkpoint_steps, nullptr);
}

Outcome<void> await_storage(CancelSignal& cancel,
                            const std::function<Pin(Callback<Status>)>& start) {
  std::promise<Status> promise;
  std::future<Status> outcome = promise.get_future();
  const Pin wanted = start(
      [promise = std::move(promise)](Status done) mutable { promise.set_value(std::move(done)); });
  while (outcome.wait_for(cancel_check_interval) != std::future_status::ready) {
    WEIR_TRY(cancel.check());
  }
  return outcome.get().transform_error(to_failure);
}

Outcome<void> await_tier2(streams::Streams& streams, CancelSignal& cancel) {
  return await_storage(cancel, [&](Callback<Status> done) {
    streams.checkpoint(std::move(done));
    return Pin();
  });
}

}  // namespace weir::sql
