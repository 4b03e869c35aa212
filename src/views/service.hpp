#pragma once

#include "row_plans/machine.hpp"
#include "views/concern.hpp"
#include "views/moment.hpp"
#include "views/subscription.hpp"

namespace weir::workflows {
class Service;
}

/// Materialized views and derived streams: building them, keeping them current, and following them.
namespace weir::views {

/// What CREATE asks for.
struct Creation {
  std::string schema;
  std::string name;
  std::vector<std::string> column_names;
  std::string query;
  std::vector<std::string> search_path;
  std::string time_zone;
  bool emits_on_close = false;
  /// How often to recompute it. Zero if it is incremental.
  std::chrono::microseconds interval{0};
  bool publishes = false;
  std::optional<tables::ObjectId> replaced;
  /// The view that it replaces may have counted records that are gone.
  bool forces = false;
  /// For a derived stream: that, once it exists, and the columns that it has.
  bool is_for_stream = false;
  std::optional<StreamId> target;
  std::vector<rows::Field> target_columns;
};

using Edit = std::function<void(tables::Definitions&)>;
/// Commits definitions to which `edit` has added the view, and blocks until they are durable.
using Install = std::function<void(const Edit& edit, tables::ObjectId view)>;

/// Thread-safe. Its calls block, raise their failures, and must be made with no lane held.
class Service {
 public:
  using Connect = std::function<row_plans::Machine::Services(TenantId)>;
  /// Raises if the work is to stop. Several threads may call it at once.
  using CheckCancel = std::function<void()>;

  /// It starts no thread and connects to nothing until some view exists.
  Service(tables::Database& database, workflows::Service& workflows, Connect connect);
  ~Service();

  /// Goes on from where the stored state says. Call it before clients are served.
  [[nodiscard]] Status start();
  /// Call it before the workflows are stopped.
  void stop();
  /// Adds `weir_views`.
  void install(duckdb::DatabaseInstance& instance);

  /// Null if the tenant has no views. Cheap.
  [[nodiscard]] std::shared_ptr<const Concern> concern(const Caller& caller);
  /// One that has every write that was acknowledged before the call. It also waits while a view
  /// that `matters` has failed and is being rebuilt. Past the deadline it raises 57014.
  [[nodiscard]] Moment await(const Caller& caller, bool needs_cut,
                             const std::function<bool(const tables::Table&)>& matters,
                             Instant deadline, const CheckCancel& check_cancel);

  /// The columns that it would have. It refuses a query that `create` would.
  [[nodiscard]] std::vector<rows::Field> describe(const Caller& caller, const Creation& creation);
  /// Returns once the view has all that its inputs had at the call.
  void create(const Caller& caller, const Creation& creation, const CheckCancel& check_cancel,
              const Install& install);
  void refresh(const Caller& caller, tables::ObjectId view, bool forces,
               const CheckCancel& check_cancel);
  /// Calls `erase`, which removes records of the stream, and then rebuilds the views that read it.
  /// After a crash they are rebuilt by themselves. Gives notices.
  std::vector<std::string> around_erasure(const Caller& caller, StreamId stream,
                                          const CheckCancel& check_cancel,
                                          const std::function<void()>& erase);
  /// Empties the logs that subscribers resume from, which have the rows that views have lost.
  void forget_changes(const Caller& caller, const CheckCancel& check_cancel);

  [[nodiscard]] std::unique_ptr<Subscription> subscribe(const Caller& caller, tables::ObjectId view,
                                                        const SubscriptionOptions& options,
                                                        const CheckCancel& check_cancel);
  [[nodiscard]] std::string explain(const Caller& caller, tables::ObjectId view,
                                    const CheckCancel& check_cancel);

  /// These two raise nothing. What views have yet to read, for retention by consumption.
  [[nodiscard]] std::vector<streams::Position> positions() const;
  /// For `Streams::guard_changes`. It does not block.
  [[nodiscard]] Status check_change(const streams::Stream& stream,
                                    const catalog::StreamConfig* config) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::views
