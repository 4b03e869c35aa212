#include "views/site.hpp"

#include "base/log.hpp"
#include "views/build.hpp"
#include "views/schedule.hpp"

namespace weir::views {
namespace {

constexpr int64_t mending_interval = std::chrono::microseconds(std::chrono::minutes(1)).count();

}  // namespace

Site::~Site() { stop(); }

Runner& Site::runner() {
  if (Runner* const running = started_) return *running;
  const std::scoped_lock lock(mutex_);
  check_running();
  if (runner_) return *runner_;
  runner_ = std::make_unique<Runner>(workshop, caller, [this] { call_housekeeper(); });
  started_ = runner_.get();
  housekeeper_ = workshop.database.streams().runtime().make_executor("weir-view-builds", 1);
  housekeeper_->post([this] { keep_house(); });
  return *runner_;
}

void Site::call_housekeeper() {
  const std::scoped_lock lock(mutex_);
  is_called_ = true;
  called_.notify_one();
}

void Site::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    called_.notify_one();
  }
  if (!runner_) return;
  housekeeper_->stop();
  runner_->stop();
}

void Site::check_running() const {
  if (is_stopping_)
    sql::raise(sql::refuse(sql::Condition::admin_shutdown, "the server is stopping"));
}

std::unique_lock<std::timed_mutex> Site::take_turn(const CheckCancel& check_cancel) {
  std::unique_lock lock(turn_, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(20))) check_cancel();
  return lock;
}

std::optional<Progress> Site::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void Site::set_progress(std::optional<Progress> progress) {
  const std::scoped_lock lock(mutex_);
  progress_ = std::move(progress);
}

std::string Site::mending_failure(const View& view) const {
  const std::scoped_lock lock(mutex_);
  const auto found = mending_failures_.find(view.build);
  return found == mending_failures_.end() ? "" : found->second.second;
}

void Site::keep_house() {
  // A crash may have come between a table's capture and the view that was to use it.
  std::ignore = sql::catching([this] {
    const auto turn = take_turn([this] { check_running(); });
    redefine(workshop, caller, [this] { check_running(); }, tables::prune_captures);
  });
  while (!is_stopping_) {
    const sql::Outcome<int64_t> next = sql::catching([this] { return do_chores(); });
    if (!next && !is_stopping_)
      log::warning("cannot look after views for now", {{"error", next.error().message}});
    const int64_t wait = next ? *next - wall_microseconds() : 1'000'000;
    std::unique_lock lock(mutex_);
    called_.wait_for(lock, std::chrono::microseconds(wait),
                     [this] { return is_called_ || is_stopping_; });
    is_called_ = false;
  }
}

int64_t Site::do_chores() {
  const CheckCancel check_cancel = [this] { check_running(); };
  int64_t next = wall_microseconds() + mending_interval;
  bool needs_mending = false;
  const auto is_due = [&](ObjectId id) -> tables::ViewHandle {
    state::Draft draft(workshop.database.store());
    const state::Snapshot snapshot = workshop.database.store().snapshot();
    draft.begin(snapshot, false);
    const tables::DefinitionsHandle definitions =
        workshop.database.definitions(caller.tenant, snapshot);
    const auto found = definitions->views.find(id);
    if (found == definitions->views.end() || found->second->target) return nullptr;
    const View& view = *found->second;
    const Ledger ledger = Ledger::load(draft, view).value();
    const std::scoped_lock lock(mutex_);
    int64_t due = view.is_scheduled() ? ledger.computed_at + view.interval.count() : INT64_MAX;
    needs_mending = ledger.needs_rebuild || !ledger.failure.empty();
    if (needs_mending) {
      const auto tried = mending_failures_.find(view.build);
      due = tried == mending_failures_.end() ? 0 : tried->second.first + mending_interval;
    }
    next = std::min(next, due);
    return due <= wall_microseconds() ? found->second : nullptr;
  };
  if (runner().has_failed_views() && wall_microseconds() >= replanned_at_ + mending_interval) {
    replanned_at_ = wall_microseconds();
    runner().replan();
  }
  const tables::DefinitionsHandle all = workshop.database.definitions(caller.tenant);
  for (const auto& [id, listed] : all->views) {
    if (!is_due(id)) continue;
    const auto turn = take_turn(check_cancel);
    const tables::ViewHandle view = is_due(id);
    if (view) needs_mending ? mend(*view) : recompute(*this, *view, check_cancel);
  }
  return next;
}

void Site::mend(const View& view) {
  const sql::Outcome<void> mended =
      sql::catching([&] { rebuild(*this, view.id, false, [this] { check_running(); }); });
  if (mended || is_stopping_) return;
  log::error("cannot rebuild a view", {{"id", view.id.value}, {"error", mended.error().message}});
  const std::scoped_lock lock(mutex_);
  mending_failures_[view.build] = {
      wall_microseconds(),
      mended.error().message + (mended.error().hint.empty() ? "" : ". " + mended.error().hint)};
}

}  // namespace weir::views
