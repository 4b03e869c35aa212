#pragma once

#include <functional>
#include <memory>

#include "reactions/processor.hpp"

/// Runs triggers for what happens outside a client's transaction: records that arrive, commits and
/// the clock.
namespace weir::workflows {

/// Thread-safe. The calls that take a processor raise their failures.
class Service {
 public:
  /// Starts the tenant's DuckDB if need be. It raises what goes wrong.
  using Connect = std::function<row_plans::Machine::Services(TenantId)>;

  /// It starts no thread and connects to nothing until some trigger or window exists.
  Service(tables::Database& database, Connect connect);
  ~Service();
  /// Goes on from where the stored state says. Call it before clients are served. Blocks.
  [[nodiscard]] Status start();
  /// Call it before the database's log is stopped. Blocks.
  void stop();

  /// Adds `weir_triggers` and `weir_errors`.
  void install(duckdb::DatabaseInstance& instance);

  /// Whether every acknowledged record has had its workflow run and published. It takes no lock.
  [[nodiscard]] bool is_idle() const;
  /// Blocks until that is so of the records acknowledged before the call, for the workflows that
  /// may write what `matters` accepts. Past the timeout it fails with 57014, naming the trigger
  /// that is behind. It does not wait for a paused trigger. The caller must hold no lane.
  [[nodiscard]] sql::Outcome<void> await(TenantId tenant,
                                         const std::function<bool(tables::RelationId)>& matters,
                                         std::chrono::milliseconds timeout,
                                         const commits::Log::IsCancelled& is_cancelled);

  /// Commits a client's serial transaction, with `events`. It first runs the follow-ups, each as a
  /// step of its own, and sets up whatever triggers and windows it has defined or changed. It may
  /// throw `state::LanesWanted`, but not if the transaction holds all lanes.
  state::Version commit(reactions::Processor& processor, std::vector<commits::Events> events = {});

  /// For CREATE: compiles a trigger that is among the transaction's definitions, with all that it
  /// sets off, and refuses what a workflow cannot do, such as crossing partitions.
  void check(reactions::Processor& processor, const tables::TriggerHandle& trigger);
  /// For `weir_retry`: runs a kept event again within the processor's transaction, and removes it.
  void retry(reactions::Processor& processor, int64_t id);
  /// For `weir_discard`: removes it.
  void discard(reactions::Processor& processor, int64_t id);

  /// What triggers and windows have yet to read, for retention by consumption. Blocks briefly.
  [[nodiscard]] std::vector<streams::Position> positions() const;

  /// For the other files of this folder.
  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace weir::workflows
