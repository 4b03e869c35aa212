#include "queues/deliveries.hpp"

#include <algorithm>
#include <ranges>

namespace weir::queues {

namespace {

/// How many of the `waiting` records go together, if they are suspects.
std::optional<int64_t> cautious_count(int64_t waiting, int32_t failures, const Rules& rules) {
  if (!rules.suspects(failures)) return std::nullopt;
  if (failures + 1 >= rules.delivery_limit) return 1;
  const int32_t halvings = failures - (rules.delivery_limit + 1) / 2 + 1;
  return std::max<int64_t>(1, waiting >> std::min(halvings, 62));
}

Offset at_most(Offset first, int64_t count, Offset end) {
  return first + std::min(count, end - first);
}

}  // namespace

struct Deliveries::Taking {
  const Found& found;
  const Claim& claim;
  const Rules& rules;
  Instant now;
  int64_t records_left = claim.max_records;
  std::vector<Acquired> acquired;
};

Deliveries::Run Deliveries::Run::without_lock() const {
  if (state != State::acquired) return *this;
  return {State::available, static_cast<int16_t>(delivery_count - 1)};
}

Deliveries::Run Deliveries::Run::released(const Rules& rules) const {
  if (delivery_count < rules.delivery_limit) return {State::available, delivery_count};
  return rules.keeps_dead_letters ? Run{State::exhausted, delivery_count} : Run{State::done};
}

Deliveries::Deliveries(const StoredDeliveries& stored) {
  runs_.emplace(stored.start, Run{});
  Offset first = stored.start;
  for (const Stretch& stretch : stored.stretches) {
    change({first, first + stretch.length},
           [&](const Run&) { return Run{stretch.state, stretch.delivery_count}; });
    first = first + stretch.length;
  }
  has_changed_ = false;
}

/// Calls `visit(part, run)` for each run's part of `offsets`, until it returns false.
template <typename Visit>
void Deliveries::visit_runs(OffsetRange offsets, Visit visit) const {
  Offset first = std::max(offsets.first, start());
  for (auto next = runs_.upper_bound(first); first < offsets.end;) {
    const Run& run = std::prev(next)->second;
    const Offset end = next == runs_.end() ? offsets.end : std::min(offsets.end, next++->first);
    if (!visit(OffsetRange{first, end}, run)) return;
    first = end;
  }
}

/// Replaces each run's part of `offsets` by `next(run)`.
template <typename Next>
void Deliveries::change(OffsetRange offsets, Next next) {
  offsets.first = std::max(offsets.first, start());
  if (offsets.first >= offsets.end) return;
  const auto split = [this](Offset offset) {
    const auto after = runs_.upper_bound(offset);
    return runs_.try_emplace(after, offset, std::prev(after)->second);
  };
  const auto first = split(offsets.first);
  const auto last = split(offsets.end);
  for (auto entry = first; entry != last; ++entry) {
    Run& run = entry->second;
    const Run before = std::exchange(run, next(run));
    const int64_t length = std::next(entry)->first - entry->first;
    tally(before, -length);
    tally(run, length);
    has_changed_ |= run.without_lock() != before.without_lock();
  }
  const auto end = std::next(last);
  for (auto entry = first == runs_.begin() ? std::next(first) : first; entry != end;) {
    entry = entry->second == std::prev(entry)->second ? runs_.erase(entry) : std::next(entry);
  }
  if (runs_.begin()->second.state == State::done) runs_.erase(runs_.begin());
}

void Deliveries::tally(const Run& run, int64_t records) {
  if (run.state != State::done && !run.is_new()) unfinished_count_ += records;
  if (run.is_dead_letter()) dead_letter_count_ += records;
}

int64_t Deliveries::count_pending(OffsetRange offsets) const {
  int64_t count = 0;
  visit_runs(offsets, [&](OffsetRange part, const Run& run) {
    if (run.state != State::done) count += part.end - part.first;
    return true;
  });
  return count;
}

std::optional<OffsetRange> Deliveries::wanted(int64_t max_records, const Rules& rules) const {
  std::optional<OffsetRange> wanted;
  int64_t records_left = max_records;
  const int64_t room = rules.max_unfinished - unfinished_count_;
  visit_runs({start()}, [&](OffsetRange part, const Run& run) {
    if (run.state != State::available || (run.is_new() && room <= 0)) return true;
    // One record that is far behind must not make every claim read all that lies between.
    if (wanted && part.first - wanted->end > max_records) return false;
    const int64_t most = run.is_new() ? std::min(records_left, room) : records_left;
    part.end = at_most(part.first, most, part.end);
    wanted = {wanted.value_or(part).first, part.end};
    records_left -= part.end - part.first;
    return records_left > 0;
  });
  return wanted;
}

std::vector<Acquired> Deliveries::acquire(const Found& found, const Claim& claim,
                                          const Rules& rules, Instant now) {
  Taking taking{found, claim, rules, now};
  Offset reached = found.covered.first;
  const auto adjoin = [](OffsetRange one, OffsetRange next) { return one.end == next.first; };
  for (const auto batches : found.batches | std::views::chunk_by(adjoin)) {
    skip({reached, batches.front().first});
    if (!take({std::max(reached, batches.front().first), batches.back().end}, taking)) {
      return std::move(taking.acquired);
    }
    reached = batches.back().end;
  }
  skip({reached, found.covered.end});
  return std::move(taking.acquired);
}

/// False if a limit stopped it before the end of `offsets`.
bool Deliveries::take(OffsetRange offsets, Taking& taking) {
  std::vector<std::pair<OffsetRange, Run>> available;
  visit_runs(offsets, [&](OffsetRange part, const Run& run) {
    if (run.state == State::available) available.emplace_back(part, run);
    return true;
  });
  for (const auto& [part, run] : available) {
    int64_t most = taking.records_left;
    if (run.is_new()) most = std::min(most, taking.rules.max_unfinished - unfinished_count_);
    const auto cautious = cautious_count(part.end - part.first, run.delivery_count, taking.rules);
    const bool has_company = taking.claim.has_company || !taking.acquired.empty();
    if (most <= 0 || (cautious && has_company)) return false;
    Offset end = at_most(part.first, std::min(most, cautious.value_or(most)), part.end);
    if (!taking.claim.is_strict && !cautious) {
      const auto batch = std::ranges::lower_bound(taking.found.batches, end, {}, &OffsetRange::end);
      end = at_most(end, max_overshoot, std::min(part.end, batch->end));
    }
    const Run locked{State::acquired, static_cast<int16_t>(run.delivery_count + 1),
                     taking.claim.holder, taking.now + taking.rules.lock_duration};
    change({part.first, end}, [&](const Run&) { return locked; });
    taking.acquired.push_back({{part.first, end}, locked.delivery_count});
    taking.records_left = cautious ? 0 : taking.records_left - (end - part.first);
    if (end < part.end) return false;
  }
  return true;
}

Refusal Deliveries::check(Holder holder, const Acknowledgement& acknowledgement,
                          const Rules& rules) const {
  const auto [offsets, verdict] = acknowledgement;
  if (offsets.end > frontier()) {
    return {start() == frontier() ? Code::invalid_record_state : Code::invalid_request,
            "the acknowledgement names offsets that have not been delivered"};
  }
  Refusal refusal;
  visit_runs(offsets, [&](OffsetRange, const Run& run) {
    if (run.state == State::done && verdict == Verdict::gap) return true;
    if (run.holder != holder) {
      refusal = {Code::invalid_record_state,
                 "this member does not hold the record; its lock may have timed out"};
    } else if (verdict == Verdict::renew && !rules.allows_renewal) {
      refusal = {Code::invalid_record_state,
                 "the group does not renew locks; see share.renew.acknowledge.enable"};
    }
    return refusal.code == Code::none;
  });
  return refusal;
}

Refusal Deliveries::acknowledge(Holder holder, std::span<const Acknowledgement> verdicts,
                                const Rules& rules, Instant now) {
  Offset reached = start();
  for (const Acknowledgement& acknowledgement : verdicts) {
    if (acknowledgement.offsets.end <= start()) continue;
    if (std::max(acknowledgement.offsets.first, start()) < reached) {
      return {Code::invalid_record_state, "the request acknowledges a record twice"};
    }
    reached = acknowledgement.offsets.end;
    const Refusal refusal = check(holder, acknowledgement, rules);
    if (refusal.code != Code::none) return refusal;
  }
  for (const auto& [offsets, verdict] : verdicts) {
    change(offsets, [&](Run run) {
      if (verdict == Verdict::release) return run.released(rules);
      if (verdict == Verdict::renew) {
        run.expiry = now + rules.lock_duration;
        return run;
      }
      const bool is_kept = verdict == Verdict::reject && rules.keeps_dead_letters;
      return is_kept ? Run{State::rejected, run.delivery_count} : Run{State::done};
    });
  }
  return {};
}

void Deliveries::release_all(Holder holder, const Rules& rules) {
  change({start(), frontier()},
         [&](const Run& run) { return run.holder == holder ? run.released(rules) : run; });
}

void Deliveries::expire(Instant now, const Rules& rules) {
  change({start(), frontier()}, [&](const Run& run) {
    return run.state == State::acquired && run.expiry <= now ? run.released(rules) : run;
  });
}

Instant Deliveries::next_expiry() const {
  Instant first = Instant::max();
  for (const Run& run : runs_ | std::views::values) {
    if (run.state == State::acquired) first = std::min(first, run.expiry);
  }
  return first;
}

void Deliveries::skip(OffsetRange offsets) {
  change(offsets,
         [](const Run& run) { return run.state == State::available ? Run{State::done} : run; });
}

std::vector<DeadLetters> Deliveries::dead_letters(OffsetRange offsets) const {
  std::vector<DeadLetters> letters;
  visit_runs(offsets, [&](OffsetRange part, const Run& run) {
    if (run.is_dead_letter()) letters.push_back({part, run.state, run.delivery_count});
    return true;
  });
  return letters;
}

void Deliveries::archive(OffsetRange offsets) {
  change(offsets, [](const Run& run) { return run.is_dead_letter() ? Run{State::done} : run; });
}

StoredDeliveries Deliveries::stored() const {
  StoredDeliveries stored{start()};
  std::vector<Stretch>& stretches = stored.stretches;
  visit_runs({start(), frontier()}, [&](OffsetRange part, const Run& run) {
    const Run kept = run.without_lock();
    if (stretches.empty() || stretches.back().state != kept.state ||
        stretches.back().delivery_count != kept.delivery_count) {
      stretches.push_back({0, kept.state, kept.delivery_count});
    }
    stretches.back().length += part.end - part.first;
    return true;
  });
  if (!stretches.empty() && Run{stretches.back().state, stretches.back().delivery_count}.is_new()) {
    stretches.pop_back();
  }
  return stored;
}

size_t Deliveries::memory_bytes() const {
  // Acknowledgements cannot be refused, so a locked record pays ahead for some of the runs that
  // they may split off.
  constexpr size_t run_bytes = 80;
  return runs_.size() * run_bytes + static_cast<size_t>(unfinished_count_) * (run_bytes / 4);
}

}  // namespace weir::queues
