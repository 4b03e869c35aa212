#include "dialect/duckdb_errors.hpp"
#include "sql/table_transaction_state.hpp"
#include "sql_streams/table_access.hpp"
#include "tables/remark.hpp"

namespace weir::sql {
namespace {

/// A statement reads at its transaction's snapshot and cut if that has joined. Otherwise it takes
/// its own, which become the transaction's if the statement uses a table.
class StatementAccess final : public sql_streams::TableAccess {
 public:
  StatementAccess(TableTransaction::State& owner, bool is_binding, std::atomic<bool>& uses_tables)
      : owner_(owner), is_binding_(is_binding), uses_tables_(uses_tables) {
    if (!owner.beginning) return;
    definitions_ = owner.transaction().definitions();
    cut_ = owner.cut;
    holds_lanes_ = owner.transaction().is_serial();
  }

  const tables::Definitions& definitions() override {
    std::call_once(definitions_chosen_, [&] {
      const std::scoped_lock lock(owner_.mutex);
      if (definitions_) return;
      const tables::Database& database = *owner_.database;
      const TenantId tenant = owner_.workspace.caller().tenant;
      definitions_ =
          database.definitions(tenant, snapshot_ ? *snapshot_ : database.store().snapshot());
      // Where there is nothing to read at a snapshot, the cut can wait until a stream is named.
      const bool is_empty = definitions_->tables.empty() && definitions_->routines.empty() &&
                            definitions_->sequences.empty();
      if (is_empty || snapshot_) return;
      take_view();
      definitions_ = database.definitions(tenant, *snapshot_);
    });
    return *definitions_;
  }

  void join() override {
    if (is_binding_) return;
    const std::scoped_lock lock(owner_.mutex);
    use_tables();
  }

  [[nodiscard]] bool may_fold_calls() const override { return !is_binding_; }
  bool awaits_triggers() override { return !settings_.allows_stale() && !holds_lanes_; }

  streams::Cut cut_for(StreamId stream) override {
    const std::scoped_lock lock(owner_.mutex);
    if (!cut_) take_view();
    if (is_binding_) return *cut_;
    if (settings_.repeats_reads()) join_transaction();
    if (owner_.beginning) {
      std::ignore = owner_.transaction().cut_for(stream);
    } else {
      if (owner_.streams_read.empty()) owner_.first_read = snapshot_.value().version;
      owner_.streams_read.insert(stream);
    }
    return *cut_;
  }

  std::vector<std::string> notices_on(StreamId stream) override {
    const tables::ViewHandle view = is_binding_ ? nullptr : definitions().view_into(stream);
    if (!view) return {};
    state::Draft draft(owner_.database->store());
    draft.begin(owner_.database->store().snapshot(), false);
    return tables::Remark::on(*view, draft).notices;
  }

  void with_draft(const std::function<void(state::Draft&)>& read) override {
    const std::scoped_lock lock(owner_.mutex);
    use_tables();
    read(owner_.transaction().draft());
  }

  void call(const tables::RoutineHandle& routine, rows::RowView arguments,
            const std::function<void(rows::RowView)>& take) override {
    const std::scoped_lock lock(owner_.mutex);
    use_tables();
    owner_.processor->refresh();
    owner_.processor->routines().callee(routine).call(arguments, [&](rows::RowView row) {
      take(row);
      return true;
    });
  }

  void with_transaction(const std::function<void(tables::Transaction&)>& work) override {
    const std::scoped_lock lock(owner_.mutex);
    use_tables();
    work(owner_.transaction());
  }

 private:
  void take_view() {
    commits::View view = owner_.take_view();
    snapshot_ = std::move(view.snapshot);
    cut_ = std::move(view.cut);
  }

  void join_transaction() {
    if (owner_.beginning) return;
    if (!snapshot_) take_view();
    owner_.join(snapshot_.value(), cut_, settings_);
  }

  void use_tables() {
    if (uses_tables_) return;
    join_transaction();
    owner_.configure(settings_);
    uses_tables_ = true;
  }

  TableTransaction::State& owner_;
  const Settings settings_ = owner_.workspace.settings();
  const bool is_binding_;
  bool holds_lanes_ = false;
  std::atomic<bool>& uses_tables_;
  std::once_flag definitions_chosen_;
  tables::DefinitionsHandle definitions_;
  std::optional<state::Snapshot> snapshot_;
  std::optional<streams::Cut> cut_;
};

}  // namespace

std::shared_ptr<sql_streams::TableAccess> TableTransaction::access(bool is_binding,
                                                                   std::atomic<bool>& uses_tables) {
  uses_tables = false;
  if (state_->database == nullptr) return nullptr;
  const std::scoped_lock lock(state_->mutex);
  state_->start_time = state_->workspace.start_time();
  return std::make_shared<StatementAccess>(*state_, is_binding, uses_tables);
}

}  // namespace weir::sql
