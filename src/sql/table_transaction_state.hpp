#pragma once

#include <mutex>
#include <set>

#include "reactions/processor.hpp"
#include "sql/table_transaction.hpp"
#include "sql/workspace.hpp"
#include "views/moment.hpp"

namespace weir::sql {

/// Failures are raised. `mutex` is held for every call, and for every use of the processor.
struct TableTransaction::State {
  State(Workspace& owner, Instance& tenant_instance)
      : workspace(owner), instance(tenant_instance) {}

  [[nodiscard]] tables::Transaction& transaction() const { return processor->transaction(); }
  [[nodiscard]] commits::Log::IsCancelled is_cancelled() const {
    return [this] { return !workspace.cancel().check(); };
  }
  /// Fails as cancelled if that is why.
  void check(const Status& status) const;

  [[nodiscard]] commits::View take_view() const;
  /// Has the transaction, which has just begun, read views as the moment has them.
  void follow_moment() const;
  /// Makes the processor if need be, and gives it the statement's settings.
  void configure(const Settings& now);
  /// A transaction that has no cut ends with its statement, and only reads.
  void join(state::Snapshot snapshot, std::optional<streams::Cut> at, const Settings& now);
  void stage_events();

  void run_joined(Manner manner, Work work);
  void run_alone(Manner manner, Work work);
  void commit_joined();

  Workspace& workspace;
  Instance& instance;
  tables::Database* const database = workspace.engine().services().tables;
  workflows::Service* const workflows = workspace.engine().services().workflows;

  std::mutex mutex;
  std::unique_ptr<reactions::Processor> processor;
  Settings settings;
  /// Absent unless it has joined.
  std::optional<tables::Transaction::Mark> beginning;
  std::optional<streams::Cut> cut;
  std::shared_ptr<const views::Moment> moment;
  int64_t start_time = 0;
  /// It then remembers no reads, so it can never write.
  bool began_read_only = false;
  bool has_emitted = false;
  /// The sequences' values as it joined.
  std::map<tables::ObjectId, int64_t> sequence_values;

  /// What its queries read before it joined, and the first version at which they did.
  std::set<StreamId> streams_read;
  state::Version first_read;
  /// See `ddl::Context::on_end`.
  std::vector<std::function<void()>> endings;
};

}  // namespace weir::sql
