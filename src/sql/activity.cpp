#include "sql/activity.hpp"

#include "base/wall_clock.hpp"
#include "sql/runner.hpp"

namespace weir::sql {

std::vector<ActivityReport> Activities::list(TenantId tenant) const {
  const std::scoped_lock lock(mutex_);
  std::vector<ActivityReport> reports;
  for (const auto& [process_id, session] : sessions_) {
    const std::scoped_lock session_lock(session->mutex_);
    if (session->tenant_ == tenant) reports.push_back(session->report_);
  }
  return reports;
}

bool Activities::cancel(TenantId tenant, int32_t process_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = sessions_.find(process_id);
  if (found == sessions_.end() || found->second->tenant_ != tenant) return false;
  Activity& session = *found->second;
  const std::scoped_lock session_lock(session.mutex_);
  if (!session.report_.resting_in) session.cancel_.raise();
  return true;
}

void Activities::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Clock::time_point now = Clock::now();
    Clock::time_point next = now + std::chrono::hours(1);
    for (const auto& [process_id, session] : sessions_) {
      if (session->deadline_ <= now) {
        session->cancel_.raise(CancelSignal::Cause::timeout);
        session->deadline_ = Clock::time_point::max();
      }
      next = std::min(next, session->deadline_);
    }
    next_deadline_ = next;
    deadline_moved_.wait_until(lock, stop, next, [&] { return next_deadline_ < next; });
  }
}

Activity::Activity(Activities& all, TenantId tenant, CancelSignal& cancel, const Settings& settings)
    : all_(all), tenant_(tenant), cancel_(cancel), report_{.settings = settings} {
  const std::scoped_lock lock(all_.mutex_);
  do {
    all_.last_process_id_ = all_.last_process_id_ % INT32_MAX + 1;
  } while (!all_.sessions_.emplace(all_.last_process_id_, this).second);
  report_.process_id = all_.last_process_id_;
}

Activity::~Activity() {
  const std::scoped_lock lock(all_.mutex_);
  all_.sessions_.erase(process_id());
}

void Activity::begin(std::string_view text, const Settings& settings) {
  set_timeout(settings.statement_timeout());
  const std::scoped_lock lock(mutex_);
  report_.settings = settings;
  report_.resting_in.reset();
  report_.text = text;
  report_.started_at = wall_microseconds();
  report_.rows = 0;
}

void Activity::count_rows(uint64_t more) {
  const std::scoped_lock lock(mutex_);
  report_.rows += more;
}

void Activity::rest(TransactionStatus status, const Settings& settings) {
  set_timeout({});
  const std::scoped_lock lock(mutex_);
  if (!report_.resting_in) report_.ended_at = wall_microseconds();
  report_.settings = settings;
  report_.resting_in = status;
}

void Activity::set_timeout(std::chrono::milliseconds timeout) {
  using Clock = Activities::Clock;
  const bool had_timeout = std::exchange(has_timeout_, timeout.count() > 0);
  if (!had_timeout && !has_timeout_) return;
  const std::scoped_lock lock(all_.mutex_);
  // The statement before may have run out of time as it ended.
  cancel_.forget_timeout();
  deadline_ = has_timeout_ ? Clock::now() + timeout : Clock::time_point::max();
  if (deadline_ >= all_.next_deadline_) return;
  all_.next_deadline_ = deadline_;
  if (!all_.watch_.joinable()) {
    all_.watch_ = std::jthread([&all = all_](const std::stop_token& stop) { all.watch(stop); });
  }
  all_.deadline_moved_.notify_one();
}

}  // namespace weir::sql
