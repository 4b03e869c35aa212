#include "workflows/duties.hpp"

#include <algorithm>
#include <ranges>

#include "base/wall_clock.hpp"
#include "sql_streams/slice_reader.hpp"
#include "workflows/changeover.hpp"

namespace weir::workflows {
namespace {

/// A pass over a trigger's own events may be this much longer than the first.
constexpr uint64_t max_echo_growth = 100'000;

}  // namespace

std::optional<Assignment> Assignment::of(const Listener& listener, TenantId tenant,
                                         std::optional<state::LaneId> home) {
  if (listener.state() == tables::Trigger::State::paused) return std::nullopt;
  if (!home) return Assignment{tenant};
  return Assignment{tenant, *home, listener.state() == tables::Trigger::State::behind};
}

Duties::Duties(Workshop& workshop, Slicer& slicer, const Assignment& assignment,
               std::function<void()> on_round)
    : workshop_(workshop),
      slicer_(slicer),
      assignment_(assignment),
      caller_{assignment.tenant},
      streams_(workshop.database.streams()),
      on_round_(std::move(on_round)),
      catalog_version_(streams_.catalog_version()),
      intake_(streams_, caller_) {
  Worker& worker = slicer.worker();
  slicer.definitions = nullptr;
  slicer.open(worker, {});
  slicer.definitions = worker.transaction().definitions();
  gather(worker);

  std::map<StreamId, std::vector<Listener>> by_stream;
  for (Duty& duty : listeners_) {
    duty.survey = workshop.surveys.of(worker.processor(), duty.listener.id);
    if (duty.listener.stream) by_stream[*duty.listener.stream].push_back(duty.listener);
  }
  for (const auto& [stream, listeners] : by_stream) {
    for (Duty& duty : listeners_) {
      if (duty.listener.stream == stream) duty.feed = feeds_.size();
    }
    const Feed& feed = feeds_.emplace_back(workshop, slicer, stream, listeners);
    intake_.add(feed.stream(), feed.positions());
  }
  slicer.rollback();
  // Another runner may have brought these positions this far, in a commit that is not durable yet.
  slicer.version = workshop.database.log().latest();
  slicer.before_commit = [this](state::Draft& draft) {
    for (Feed& feed : feeds_) feed.store(draft);
    if (assignment_.is_behind) count_echoes(*slicer_.current());
  };
}

Duties::~Duties() {
  slicer_.before_commit = nullptr;
  slicer_.holds_on = false;
}

void Duties::gather(Worker& worker) {
  std::vector<tables::ObjectId> halted;
  for (const Listener& listener : listeners_of(*slicer_.definitions)) {
    const auto home = home_of(listener, *slicer_.definitions, streams_, caller_);
    if (!home) dropped_.push_back(*listener.stream);
    if (!home || Assignment::of(listener, caller_.tenant, home) != assignment_) continue;
    const Progress progress(worker.transaction().draft(), listener.id, *home);
    if (progress.halt()) halted.push_back(listener.id);
    if (listener.stream || listener.is_timer() || assignment_.is_behind)
      listeners_.push_back({.listener = listener, .due = progress.due()});
  }
  if (!halted.empty()) change_state(halted, tables::Trigger::State::paused);
}

void Duties::change_state(std::span<const tables::ObjectId> triggers,
                          tables::Trigger::State state) {
  Worker& worker = slicer_.current() != nullptr ? *slicer_.current() : slicer_.worker();
  slicer_.open(worker, state::all_lanes);
  set_state(worker.transaction(), triggers, state);
  std::vector<commits::Events> none;
  change_over(worker.transaction(), none);
  slicer_.commit();
  workshop_.replan();
  throw Outdated();
}

bool Duties::is_outdated() {
  const uint64_t version = streams_.catalog_version();
  if (std::exchange(catalog_version_, version) == version) return false;
  const auto has_changed = [&](const Feed& feed) {
    return streams_.find(caller_, feed.stream()->id) != feed.stream();
  };
  const auto is_back = [&](StreamId stream) { return streams_.find(caller_, stream) != nullptr; };
  if (std::ranges::none_of(feeds_, has_changed) && std::ranges::none_of(dropped_, is_back))
    return false;
  // A stream that goes or comes back changes runners.
  workshop_.replan();
  return true;
}

void Duties::survey_again() {
  const uint64_t version = streams_.catalog_version();
  if (version == surveyed_catalog_) return;
  Worker& worker = slicer_.worker();
  slicer_.open(worker, {});
  for (Duty& duty : listeners_)
    duty.survey = workshop_.surveys.of(worker.processor(), duty.listener.id);
  slicer_.rollback();
  surveyed_catalog_ = version;
}

Concerns Duties::concerns() {
  survey_again();
  const std::vector<int64_t> passed = intake_.passed_sums();
  std::vector<Concern> concerns;
  for (const Duty& duty : listeners_) {
    const Listener& listener = duty.listener;
    if (listener.is_timer()) continue;
    Concern& concern =
        concerns.emplace_back(listener.name, duty.survey,
                              listener.stream ? tables::RelationId{true, listener.stream->value}
                                              : *listener.trigger->source);
    if (!duty.feed || assignment_.is_behind) continue;
    concern.stream = feeds_[*duty.feed].stream();
    concern.passed = passed[*duty.feed];
  }
  return {std::move(concerns), surveyed_catalog_};
}

void Duties::catch_up() {
  for (const Duty& duty : listeners_) {
    if (assignment_.is_behind && !duty.listener.is_timer()) drain_backlog(duty);
  }
  if (feeds_.empty()) return end_round();
  read_to_cut();
  // The marker of a commit that was acknowledged before a cut may come just after it.
  if (intake_.has_open_transactions()) read_to_cut();
}

void Duties::drain_backlog(const Duty& duty) {
  // Opening another worker's slice would commit the one in which the triggers are to go live.
  if (slicer_.current() == nullptr) slicer_.open(slicer_.worker(), {});
  int64_t left = slicer_.current()->steps().progress_of(duty.listener).backlog_length();
  Worker& worker = slicer_.worker(duty.listener.trigger->time_zone);
  for (; left > 0; --left) {
    slicer_.run(worker, duty.survey->lanes,
                [&] { worker.cascade().run_from_backlog(duty.listener); });
    slicer_.commit_if_due();
    ++backlog_count_;
  }
}

void Duties::read_to_cut() {
  const streams::Cut cut =
      sql::or_raise(sql_streams::take_cut(streams_).transform_error(sql::to_failure));
  for (bool is_last = false; !is_last;) {
    if (workshop_.is_stopping) throw Outdated();
    const Intake::Round round = intake_.read(cut);
    const auto in_one_stream = [](const Delivery& one, const Delivery& other) {
      return one.source == other.source;
    };
    for (const auto run : round.deliveries | std::views::chunk_by(in_one_stream))
      feeds_[run.front().source].take(run);
    if (!round.passed.empty() && slicer_.current() == nullptr) slicer_.open(slicer_.worker(), {});
    for (const Intake::Round::Passed& passed : round.passed) feeds_[passed.source].pass(passed);
    end_round();
    is_last = round.is_last;
  }
}

void Duties::end_round() {
  if (slicer_.holds_on) return;
  slicer_.commit();
  on_round_();
  fire_timers();
}

void Duties::try_going_live() {
  stop_if_endless();
  // With all lanes held, nothing can be emitted between the last read and the change.
  Worker& worker = slicer_.worker(listeners_.front().listener.trigger->time_zone);
  slicer_.open(worker, state::all_lanes);
  const uint64_t commit_count = slicer_.commit_count();
  await_deliveries(worker.transaction());
  slicer_.holds_on = true;
  catch_up();
  slicer_.holds_on = false;
  const auto has_backlog = [&](const Duty& duty) {
    return worker.steps().progress_of(duty.listener).backlog_length() > 0;
  };
  if (slicer_.commit_count() != commit_count || std::ranges::any_of(listeners_, has_backlog) ||
      emitted_to_feeds(worker) > 0) {
    return slicer_.commit();
  }
  std::vector<tables::ObjectId> triggers;
  triggers.reserve(listeners_.size());
  for (const Duty& duty : listeners_) triggers.push_back(duty.listener.id);
  change_state(triggers, tables::Trigger::State::live);
}

uint64_t Duties::emitted_to_feeds(Worker& worker) const {
  uint64_t count = 0;
  for (const Feed& feed : feeds_)
    count += worker.transaction().emissions().count(feed.stream()->id);
  return count;
}

void Duties::count_echoes(Worker& worker) {
  made_count_ += emitted_to_feeds(worker) + std::exchange(worker.cascade().echo_count, 0);
}

void Duties::stop_if_endless() {
  uint64_t taken_count = std::exchange(backlog_count_, 0);
  for (Feed& feed : feeds_) taken_count += std::exchange(feed.taken_count, 0);
  const uint64_t made_count = std::exchange(made_count_, 0);
  untaken_count_ += made_count;
  // What it has not made itself has come from outside.
  if (taken_count > untaken_count_) echo_passes_ = 0;
  if (echo_passes_++ == 0) {
    first_taken_count_ = taken_count;
    untaken_count_ = made_count;
  } else {
    untaken_count_ -= taken_count;
  }
  const unsigned depth = workshop_.database.limits().max_cascade_depth;
  if (echo_passes_ <= depth && taken_count <= 4 * first_taken_count_ + max_echo_growth) return;
  // What it emits while it is behind comes back as new input, and so escapes a cascade's limits.
  for (const Duty& duty : listeners_) {
    if (!duty.survey->is_open_ended &&
        !duty.survey->writes.contains(*duty.listener.trigger->source))
      continue;
    Worker& worker = slicer_.worker();
    slicer_.run(worker, {}, [&] {
      worker.steps().halt(duty.listener,
                          {sql::Condition::statement_too_complex,
                           "it cannot catch up, because it sets itself off without end"},
                          {});
    });
  }
  slicer_.commit();
}

void Duties::fire_timers() {
  for (Duty& duty : listeners_) {
    const Listener& timer = duty.listener;
    if (!timer.is_timer()) continue;
    const int64_t late_us = wall_microseconds() - duty.due;
    if (late_us < 0) continue;
    const int64_t interval_us = timer.trigger->interval.count();
    duty.due += (late_us / interval_us + 1) * interval_us;
    Worker& worker = slicer_.worker(timer.trigger->time_zone);
    slicer_.run(worker, duty.survey->lanes, [&] {
      worker.tick(timer);
      worker.steps().progress_of(timer).set_due(duty.due);
    });
    slicer_.commit();
  }
}

std::optional<std::chrono::microseconds> Duties::time_to_next_tick() const {
  std::optional<int64_t> due;
  for (const Duty& duty : listeners_) {
    if (duty.listener.is_timer()) due = std::min(due.value_or(INT64_MAX), duty.due);
  }
  return due.transform(
      [](int64_t time) { return std::chrono::microseconds(time - wall_microseconds()); });
}

}  // namespace weir::workflows
