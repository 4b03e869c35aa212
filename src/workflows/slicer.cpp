#include "workflows/slicer.hpp"

#include <latch>

namespace weir::workflows {
namespace {

/// How long a slice lasts. It has a little time even if it is awaited, or busy clients would leave
/// it one event a turn.
constexpr int64_t least_slice_us = 250;
constexpr int64_t usual_slice_us = 3'000;
constexpr int64_t held_slice_us = 200'000;

}  // namespace

Slicer::Slicer(Workshop& workshop, const Caller& caller, state::LaneId home)
    : workshop_(workshop),
      caller_(caller),
      home_(home),
      crew_size_(std::min(workshop.database.streams().options().shard_count, state::lane_count)),
      max_slice_bytes_(
          std::min(4 * mib, workshop.database.streams().memory().capacity_bytes() / 64)) {}

Worker& Slicer::worker(const std::string& time_zone, size_t place) {
  const std::string zone = time_zone.empty() ? "UTC" : time_zone;
  std::unique_ptr<Worker>& worker = workers_[{zone, place}];
  if (!worker) worker = std::make_unique<Worker>(workshop_, caller_, zone);
  return *worker;
}

void Slicer::await_room() {
  const Status room =
      workshop_.database.log().await_room([this] { return !!workshop_.is_stopping; });
  sql::or_raise(room.transform_error(sql::to_failure));
}

void Slicer::begin(Worker& worker, state::Lanes lanes) {
  open_.push_back(&worker);
  worker.begin(lanes);
  if (definitions && worker.transaction().definitions() != definitions) throw Outdated();
  opened_at_ = worker.transaction().start_time;
}

void Slicer::reopen(Worker& worker, state::Lanes lanes) {
  commit();
  await_room();
  held_ = lanes.set(home_.value);
  begin(worker, held_);
}

bool Slicer::run_crew(const std::string& time_zone,
                      const std::function<void(Worker&, size_t)>& share) {
  commit();
  await_room();
  if (!crew_threads_) {
    crew_threads_ =
        workshop_.database.streams().runtime().make_executor("weir-lanes", crew_size_ - 1);
  }
  // The members take their lanes in order, as one holder of them all would.
  for (size_t member = 0; member < crew_size_; ++member) {
    state::Lanes lanes;
    for (unsigned lane = 0; lane < state::lane_count; ++lane)
      lanes[lane] = member_for(state::LaneId(lane)) == member;
    begin(worker(time_zone, member), lanes);
    open_.back()->transaction().draft().confine();
  }
  std::latch finished(std::ssize(open_));
  std::atomic<bool> has_failed = false;
  const auto work = [&](size_t member) {
    try {
      share(*open_[member], member);
    } catch (...) {
      // Running the same inputs on one thread meets the cause again, and deals with it.
      has_failed = true;
    }
    finished.count_down();
  };
  for (size_t member = 1; member < crew_size_; ++member)
    crew_threads_->post([&work, member] { work(member); });
  work(0);
  finished.wait();
  has_run_ = true;
  if (has_failed) rollback();
  return !has_failed;
}

void Slicer::commit_if_due() {
  Worker& worker = *open_.front();
  tables::Transaction& transaction = worker.transaction();
  worker.start_input();
  const int64_t age_us = std::abs(transaction.start_time - opened_at_);
  if (age_us > (holds_on ? held_slice_us : usual_slice_us) ||
      (age_us > least_slice_us && !holds_on && transaction.draft().is_awaited()) ||
      transaction.draft().size_bytes() + transaction.emissions().size_bytes() > max_slice_bytes_ ||
      worker.steps().has_halted()) {
    commit();
  }
}

void Slicer::commit() {
  if (open_.empty()) return;
  Worker& at_home = *open_[open_.size() > 1 ? member_for(home_) : 0];
  if (before_commit) before_commit(at_home.transaction().draft());
  std::vector<tables::Transaction*> others;
  for (Worker* worker : std::span(open_).subspan(1)) others.push_back(&worker->transaction());
  const state::Version committed = open_.front()->transaction().commit(others);
  ++commit_count_;
  if (std::exchange(has_run_, false)) version = committed;
  attribute_to(batch_);
  bool has_halted = false;
  for (Worker* worker : open_) {
    workshop_.tallies.add_mishaps(worker->steps().mishaps());
    has_halted |= worker->steps().has_halted();
  }
  open_.clear();
  if (!has_halted) return;
  workshop_.replan();
  throw Outdated();
}

void Slicer::rollback() {
  for (Worker* worker : open_) worker->rollback();
  open_.clear();
  has_run_ = false;
}

void Slicer::attribute_to(const Origin& batch) {
  for (Worker* worker : open_) workshop_.tallies.add_firings(worker->processor(), batch_);
  batch_ = batch;
}

}  // namespace weir::workflows
