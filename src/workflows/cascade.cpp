#include "workflows/cascade.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "workflows/payloads.hpp"

namespace weir::workflows {
namespace {

/// A workflow may take this long for each follow-up of its first step, beyond its fixed time.
constexpr std::chrono::microseconds time_per_followup(100);
constexpr size_t pending_places_kept = 4096;

size_t bytes_in(const tables::Followup& followup) {
  size_t bytes = 0;
  for (const rows::Row* cells : {&followup.old_rows, &followup.new_rows}) {
    for (const rows::Datum& cell : *cells) bytes += sizeof cell + rows::heap_bytes(cell);
  }
  return bytes;
}

sql::Failure overrun(sql::Condition condition, std::string message) {
  return {condition, std::move(message), "Look for triggers that set each other off."};
}

}  // namespace

Cascade::Cascade(Steps& steps, Surveys& surveys)
    : steps_(steps),
      surveys_(surveys),
      processor_(steps.processor()),
      transaction_(processor_.transaction()),
      limits_(transaction_.database().limits()),
      max_growth_bytes_(transaction_.database().streams().memory().capacity_bytes() / 16) {}

void Cascade::forget() {
  active_.clear();
  stages_.clear();
}

void Cascade::run_queued(const Origin& origin) {
  // The last workflow may have been cut short by an exception.
  for (Stage* stage : active_) stage->waiting.clear();
  active_.clear();
  pending_.clear();
  pending_bytes_ = 0;
  enqueue(1);

  const size_t first_count = pending_.size();
  const Steps::Mark mark = steps_.mark();
  const auto allowed = 2 * limits_.max_transaction_time + first_count * time_per_followup;
  const size_t most_bytes = size_bytes() + max_growth_bytes_;
  const Instant deadline = std::chrono::steady_clock::now() + allowed;
  while (!active_.empty()) {
    Stage& stage = next_stage();
    const size_t place = stage.waiting.front();
    stage.waiting.pop_front();
    if (stage.waiting.empty()) std::erase(active_, &stage);
    take(stage, pending_[place], origin);
    if (place >= first_count)
      pending_bytes_ -= bytes_in(std::exchange(pending_[place].followup, {}));
    enqueue(pending_[place].depth + 1);
    if (active_.empty()) break;

    std::optional<sql::Failure> failure;
    if (std::chrono::steady_clock::now() > deadline) {
      failure = overrun(sql::Condition::query_canceled,
                        fmt::format("the workflow has run for over twice max_transaction_time "
                                    "({} ms)",
                                    limits_.max_transaction_time.count()));
    } else if (size_bytes() > most_bytes) {
      failure = overrun(sql::Condition::out_of_memory,
                        "the workflow has taken over a sixteenth of --memory");
    }
    if (!failure) continue;
    steps_.undo(mark);
    give_up(first_count, *failure, origin);
    break;
  }
  if (pending_.size() > pending_places_kept) pending_ = std::vector<Pending>();
}

void Cascade::enqueue(unsigned depth) {
  for (tables::Followup& followup : transaction_.followups()) {
    Stage* const stage = stage_of(followup.trigger);
    if (stage == nullptr) continue;
    if (stage->waiting.empty()) active_.push_back(stage);
    stage->waiting.push_back(pending_.size());
    pending_bytes_ += sizeof(Pending) + (depth > 1 ? bytes_in(followup) : 0);
    pending_.push_back({std::move(followup), depth});
  }
  transaction_.followups().clear();
}

Cascade::Stage* Cascade::stage_of(tables::ObjectId trigger) {
  if (const auto found = stages_.find(trigger); found != stages_.end()) return &found->second;
  std::optional<Listener> listener = find_listener(*transaction_.definitions(), trigger);
  // The transaction that set it off may also have dropped it.
  if (!listener) return nullptr;
  return &stages_.emplace(trigger, Stage{*std::move(listener)}).first->second;
}

Cascade::Stage& Cascade::next_stage() {
  if (active_.size() == 1) return *active_.front();
  Stage* chosen = nullptr;
  for (Stage* stage : active_) {
    if (chosen != nullptr && chosen->waiting.front() < stage->waiting.front()) continue;
    if (std::ranges::none_of(active_, [&](Stage* other) { return is_upstream(*other, *stage); }))
      chosen = stage;
  }
  return chosen != nullptr ? *chosen : *active_.front();
}

bool Cascade::is_upstream(Stage& one, const Stage& other) {
  if (one.listener.trigger->source == other.listener.trigger->source) return false;
  const auto reaches = [this](tables::ObjectId from, tables::ObjectId to) {
    std::shared_ptr<const Survey>& survey = stages_.at(from).survey;
    if (!survey) survey = surveys_.of(processor_, from);
    return survey->triggers.contains(to);
  };
  return reaches(one.listener.id, other.listener.id) &&
         !reaches(other.listener.id, one.listener.id);
}

size_t Cascade::size_bytes() {
  return pending_bytes_ + transaction_.draft().size_bytes() + transaction_.emissions().size_bytes();
}

bool Cascade::is_held_back(const Stage& stage) {
  const Listener& listener = stage.listener;
  // A stream's trigger that is not live gets a follow-up only when it has read that far.
  if (!listener.stream && listener.state() != tables::Trigger::State::live) return true;
  return listener.trigger->pauses_on_error && steps_.progress_of(listener).halt();
}

void Cascade::take(Stage& stage, const Pending& pending, const Origin& origin) {
  if (is_held_back(stage)) {
    steps_.progress_of(stage.listener).push_back(pack_followup(pending.followup));
    if (stage.listener.state() == tables::Trigger::State::behind) ++echo_count;
  } else if (pending.depth > limits_.max_cascade_depth) {
    fail(stage, pending.followup,
         overrun(sql::Condition::statement_too_complex,
                 fmt::format("triggers have set each other off over max_cascade_depth ({}) times",
                             limits_.max_cascade_depth)),
         origin);
  } else if (const auto done = steps_.run([&] { processor_.follow_up(pending.followup); }); !done) {
    fail(stage, pending.followup, done.error(), origin);
  }
}

void Cascade::fail(Stage& stage, const tables::Followup& followup, const sql::Failure& failure,
                   const Origin& origin) {
  const Listener& listener = stage.listener;
  Bytes packed = pack_followup(followup);
  if (listener.trigger->pauses_on_error) {
    if (!is_held_back(stage)) steps_.halt(listener, failure, origin);
    steps_.progress_of(listener).push_back(packed);
    return;
  }
  const rows::Row& shown = followup.new_rows.empty() ? followup.old_rows : followup.new_rows;
  const bool has_hidden_key = !listener.stream && followup.heading->columns.back().name == "_row";
  steps_.keep(
      listener, failure, origin,
      {.event = show_rows(processor_.machine(), followup.heading->columns, has_hidden_key, shown),
       .input = KeptError::Input::followup,
       .listeners = {listener.id},
       .payload = std::move(packed)});
}

void Cascade::give_up(size_t first_count, const sql::Failure& failure, const Origin& origin) {
  for (const Pending& pending : std::span(pending_).first(first_count)) {
    Stage& stage = stages_.at(pending.followup.trigger);
    if (is_held_back(stage)) {
      take(stage, pending, origin);
    } else {
      fail(stage, pending.followup, failure, origin);
    }
  }
}

void Cascade::run_from_backlog(const Listener& trigger) {
  Stage& stage = *stage_of(trigger.id);
  const Steps::Mark mark = steps_.mark();
  const tables::Followup followup = unpack_followup(steps_.progress_of(trigger).pop_front());
  const auto done = steps_.run([&] { processor_.follow_up(followup); });
  if (done) return run({});
  if (trigger.trigger->pauses_on_error) {
    steps_.undo(mark);
    steps_.halt(trigger, done.error(), {});
  } else {
    fail(stage, followup, done.error(), {});
  }
}

}  // namespace weir::workflows
