#include "views/subscriber.hpp"

#include <fmt/format.h>

#include "tables/reader.hpp"

namespace weir::views {
namespace {

constexpr size_t max_portion_rows = 2048;
constexpr size_t max_portion_bytes = 1 * mib;
constexpr std::chrono::milliseconds longest_wait(100);
constexpr std::chrono::seconds mending_patience(10);

[[noreturn]] void refuse_outdated(const std::string& view, const std::string& failure) {
  sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                         R"(view "{}" is out of date: {})", view, failure));
}

[[noreturn]] void refuse_position(const std::string& view, int64_t position) {
  sql::raise(sql::Failure{
      sql::Condition::object_not_in_prerequisite_state,
      fmt::format(R"(view "{}" does not have the changes after position {})", view, position),
      "It keeps its last 64 MiB of changes. Subscribe without AFTER, to start from its rows."});
}

class LogSubscription final : public Subscription {
 public:
  /// The snapshot is of a view that is whole, and has a log.
  LogSubscription(Site& site, const RunningView& view, const state::Snapshot& snapshot,
                  const SubscriptionOptions& options)
      : site_(site),
        view_(view.view),
        table_(view.table),
        marks_progress_(options.marks_progress),
        columns_(subscribed_columns(view_->columns)) {
    row_.resize(columns_.size());
    draft_.begin(snapshot, false);
    const int64_t last = ChangeLog(draft_, *view_).head().value().end - 1;
    position_ = options.after.value_or(last);
    if (position_ > last) refuse_position(table_->name, position_);
    if (!options.after) rows_.emplace(table_).open(draft_);
    if (options.after) check_has_next(ChangeLog(draft_, *view_));
  }

  [[nodiscard]] const std::vector<rows::Field>& columns() const override { return columns_; }

  void next(const std::function<void(rows::RowView)>& take) override {
    count_ = bytes_ = 0;
    if (rows_) return give_rows(take);
    Runner& runner = site_.runner();
    if (is_at_end_) runner.await_edition_after(edition_, longest_wait);
    if (const uint64_t edition = runner.edition();
        std::exchange(edition_, edition) != edition || !is_at_end_)
      give_changes(take);
    if (count_ == 0 && runner.has_failed_views()) check_not_failed();
  }

 private:
  /// False once the portion is full.
  bool give(int64_t diff, const std::function<void(rows::RowView)>& take) {
    row_.end()[-2] = rows::Datum(diff);
    row_.back() = rows::Datum(position_);
    take(row_);
    for (const rows::Datum& value : row_) bytes_ += rows::heap_bytes(value);
    return ++count_ < max_portion_rows && bytes_ < max_portion_bytes;
  }

  void mark_progress(const std::function<void(rows::RowView)>& take) {
    if (!marks_progress_ || std::exchange(marked_, position_) == position_) return;
    std::ranges::fill(row_, rows::Datum());
    give(0, take);
  }

  void give_rows(const std::function<void(rows::RowView)>& take) {
    while (rows_.value().next(std::span(row_).first(table_->columns.size()))) {
      if (!give(1, take)) return;
    }
    rows_.reset();
    draft_.end();
    mark_progress(take);
  }

  /// A view that is being built again goes on where it stopped, so that is worth some waiting.
  void check_not_failed() {
    const state::Snapshot snapshot = site_.workshop.database.store().snapshot();
    const tables::DefinitionsHandle definitions =
        site_.workshop.database.definitions(site_.caller.tenant, snapshot);
    if (!definitions->views.contains(view_->id)) return;
    const View& view = *definitions->views.at(view_->id);
    draft_.begin(snapshot, false);
    const std::string failure = tables::Remark::on(view, draft_).failure;
    draft_.end();
    const Instant now = std::chrono::steady_clock::now();
    if (failure.empty() || now > last_check_ + mending_patience) sound_at_ = now;
    last_check_ = now;
    if (!failure.empty() &&
        (now > sound_at_ + mending_patience || !site_.mending_failure(view).empty()))
      refuse_outdated(table_->name, failure);
  }

  void check_has_next(const ChangeLog& log) const {
    if (position_ + 1 < log.head().value().first) refuse_position(table_->name, position_);
  }

  void give_changes(const std::function<void(rows::RowView)>& take) {
    tables::Database& database = site_.workshop.database;
    const state::Snapshot snapshot = database.store().snapshot();
    const tables::DefinitionsHandle definitions =
        database.definitions(site_.caller.tenant, snapshot);
    const auto present = definitions->views.find(view_->id);
    if (present == definitions->views.end() || present->second->audience != view_->audience) {
      sql::raise(
          sql::refuse(sql::Condition::undefined_table, R"(view "{}" has been {})", table_->name,
                      present == definitions->views.end() ? "dropped" : "given other columns"));
    }
    draft_.end();
    draft_.begin(snapshot, false);
    const ChangeLog log(draft_, *view_);
    check_has_next(log);
    const ChangeLog::Head& head = log.head().value();
    log.read(position_, [&](int64_t position, int64_t weight, ByteView row) {
      position_ = position;
      codec_.decode(row, row_);
      return give(weight, take) && position + 1 != head.settled_end;
    });
    if (position_ + 1 == head.settled_end) mark_progress(take);
    is_at_end_ = position_ + 1 == head.end;
    draft_.end();
  }

  Site& site_;
  const tables::ViewHandle view_;
  const tables::TableHandle table_;
  const bool marks_progress_;
  std::vector<rows::Field> columns_;
  const rows::RowCodec codec_{types_of(view_->columns)};
  state::Draft draft_{site_.workshop.database.store()};
  /// Set while there are rows of the snapshot left.
  std::optional<tables::Reader> rows_;
  rows::Row row_;
  int64_t position_ = 0;
  std::optional<int64_t> marked_;
  uint64_t edition_ = 0;
  bool is_at_end_ = false;
  Instant sound_at_;
  Instant last_check_;
  /// Of the portion at hand.
  size_t count_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

std::vector<rows::Field> subscribed_columns(std::vector<rows::Field> columns) {
  for (const char* name : {"_diff", "_position"}) {
    if (std::ranges::contains(columns, name, &rows::Field::name))
      sql::raise(sql::refuse(
          sql::Condition::duplicate_column,
          R"(a view with a column "{}" cannot be subscribed to; give that another name)", name));
    columns.push_back({name, rows::Type::of(duckdb::LogicalType::BIGINT)});
  }
  return columns;
}

std::unique_ptr<Subscription> subscribe(Site& site, ObjectId view,
                                        const SubscriptionOptions& options,
                                        const CheckCancel& check_cancel) {
  while (true) {
    Runner::Pause pause(site.runner(), check_cancel);
    Dataflow::Member& member = pause.member(view);
    if (!member.remark.failure.empty())
      refuse_outdated(member.running.table->name, member.remark.failure);
    ChangeLog& log = member.audience.value().log;
    if (log.head())
      return std::make_unique<LogSubscription>(site, member.running, pause.moment().derived,
                                               options);
    if (options.after) refuse_position(member.running.table->name, *options.after);
    log.begin();
    std::ignore = pause.commit();
  }
}

}  // namespace weir::views
