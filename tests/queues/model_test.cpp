#include <gtest/gtest.h>

#include <algorithm>

#include "queues/deliveries.hpp"
#include "sim/random.hpp"

namespace weir::queues {
namespace {

constexpr int64_t partition_end = 120;

/// The rules of delivery, written record by record.
struct Model {
  struct Entry {
    State state = State::available;
    int16_t count = 0;
    Holder holder;
    Instant expiry;

    [[nodiscard]] bool is_new() const { return state == State::available && count == 0; }
    [[nodiscard]] bool is_letter() const {
      return state == State::rejected || state == State::exhausted;
    }
  };

  Rules rules;
  /// Some lie beyond the partition's end, and stay new.
  std::vector<Entry> records = std::vector<Entry>(partition_end + 20);

  [[nodiscard]] int64_t start() const {
    return std::ranges::find_if(records, [](auto& one) { return one.state != State::done; }) -
           records.begin();
  }
  [[nodiscard]] int64_t frontier() const {
    int64_t offset = partition_end;
    while (offset > 0 && records[offset - 1].is_new()) --offset;
    return offset;
  }
  [[nodiscard]] bool has_room() const {
    const auto is_unfinished = [](auto& one) { return one.state != State::done && !one.is_new(); };
    return std::ranges::count_if(records, is_unfinished) < rules.max_unfinished;
  }
  [[nodiscard]] bool is_deliverable(int64_t offset) const {
    return records[offset].state == State::available && (records[offset].count > 0 || has_room());
  }

  void give_up(Entry& entry, State cause) const {
    entry = rules.keeps_dead_letters ? Entry{cause, entry.count} : Entry{State::done};
  }
  void release(Entry& entry) const {
    if (entry.count >= rules.delivery_limit) return give_up(entry, State::exhausted);
    entry = {State::available, entry.count};
  }

  Code acknowledge(Holder holder, const std::vector<Acknowledgement>& verdicts, Instant now) {
    Model after = *this;
    for (const auto& [offsets, verdict] : verdicts) {
      if (offsets.end.value > frontier()) {
        return start() == frontier() ? Code::invalid_record_state : Code::invalid_request;
      }
      for (int64_t offset = std::max(offsets.first.value, start()); offset < offsets.end.value;
           ++offset) {
        Entry& entry = after.records[offset];
        if (entry.state == State::done && verdict == Verdict::gap) continue;
        if (entry.state != State::acquired || entry.holder != holder ||
            (verdict == Verdict::renew && !rules.allows_renewal)) {
          return Code::invalid_record_state;
        }
        if (verdict == Verdict::gap || verdict == Verdict::accept) entry = {State::done};
        if (verdict == Verdict::release) release(entry);
        if (verdict == Verdict::reject) give_up(entry, State::rejected);
        if (verdict == Verdict::renew) entry.expiry = now + rules.lock_duration;
      }
    }
    *this = after;
    return Code::none;
  }

  [[nodiscard]] StoredDeliveries stored() const {
    Model restarted = *this;
    restarted.restart();
    StoredDeliveries stored{Offset(start())};
    for (int64_t offset = start(), end = restarted.frontier(); offset < end; ++offset) {
      const Entry& entry = restarted.records[offset];
      if (stored.stretches.empty() || stored.stretches.back().state != entry.state ||
          stored.stretches.back().delivery_count != entry.count) {
        stored.stretches.push_back({0, entry.state, entry.count});
      }
      ++stored.stretches.back().length;
    }
    return stored;
  }
  void restart() {
    for (Entry& entry : records) {
      if (entry.state != State::acquired) continue;
      entry = {State::available, static_cast<int16_t>(entry.count - 1)};
    }
  }
};

/// Does the same random things to the model and to `Deliveries`.
class Trial {
 public:
  explicit Trial(uint64_t seed) : random_(seed) {
    model_.rules = {Milliseconds(10), static_cast<int32_t>(pick(1, 7)), pick(1, 60),
                    !random_.one_in(5), random_.one_in(2)};
    for (int64_t first = 0, end = 0; first < partition_end; first = end) {
      end = std::min(first + pick(1, 12), partition_end);
      const bool is_gap = random_.one_in(5);
      if (!is_gap) batches_.push_back({Offset(first), Offset(end)});
      batch_end_of_.resize(end, is_gap ? 0 : end);
    }
  }

  void step() {
    const Holder holder(random_.between(1, 3));
    const uint64_t choice = random_.below(20);
    if (choice < 7) return claim(holder);
    if (choice < 15) return acknowledge(holder);
    if (choice < 17) return take_back(holder, choice == 15);
    if (choice < 19) return forget(choice == 17);
    model_.restart();
    deliveries_ = Deliveries(deliveries_.stored());
  }

  void compare() {
    const StoredDeliveries stored = model_.stored();
    ASSERT_EQ(deliveries_.stored(), stored);
    ASSERT_EQ(deliveries_.take_change(), std::exchange(last_stored_, stored) != stored);
    Instant expiry = Instant::max();
    int64_t pending = 0;
    int64_t letters = 0;
    for (const Model::Entry& entry : model_.records) {
      if (entry.state == State::acquired) expiry = std::min(expiry, entry.expiry);
      pending += entry.state != State::done ? 1 : 0;
      letters += entry.is_letter() ? 1 : 0;
    }
    ASSERT_EQ(deliveries_.next_expiry(), expiry);
    ASSERT_EQ(deliveries_.count_pending({Offset(), Offset(std::ssize(model_.records))}), pending);
    ASSERT_EQ(deliveries_.has_dead_letters(), letters > 0);
    for (const DeadLetters& some : deliveries_.dead_letters({})) {
      letters -= some.offsets.end - some.offsets.first;
    }
    ASSERT_EQ(letters, 0);
  }

  [[nodiscard]] bool is_finished() const { return model_.start() >= partition_end; }

 private:
  int64_t pick(int64_t least, int64_t greatest) {
    return static_cast<int64_t>(random_.between(least, greatest));
  }

  void claim(Holder holder) {
    const Claim claim{holder, pick(1, 25), random_.one_in(2)};
    int64_t first = 0;
    while (first < partition_end && !model_.is_deliverable(first)) ++first;
    const auto wanted = deliveries_.wanted(claim.max_records, model_.rules);
    if (first == partition_end) {
      ASSERT_TRUE(!wanted || wanted->first == Offset(partition_end));
      return;
    }
    ASSERT_EQ(wanted.value().first, Offset(first));
    Found found{{wanted->first, std::min(wanted->end, Offset(partition_end))}};
    for (const OffsetRange& batch : batches_) {
      if (batch.end > wanted->first && batch.first < wanted->end) found.batches.push_back(batch);
    }
    if (!found.batches.empty()) {
      found.covered.end = std::max(found.covered.end, found.batches.back().end);
    }
    std::map<int64_t, int16_t> counts;
    for (const auto& [offsets, count] : deliveries_.acquire(found, claim, model_.rules, now_)) {
      for (int64_t offset = offsets.first.value; offset < offsets.end.value; ++offset) {
        counts[offset] = count;
      }
    }
    ASSERT_EQ(counts, claim_in_model(found.covered, claim));
  }

  std::map<int64_t, int16_t> claim_in_model(OffsetRange covered, const Claim& claim) {
    const Rules& rules = model_.rules;
    std::map<int64_t, int16_t> counts;
    std::optional<int64_t> cautious_left;
    for (int64_t offset = covered.first.value; offset < covered.end.value; ++offset) {
      Model::Entry& entry = model_.records[offset];
      if (entry.state != State::available) continue;
      if (batch_end_of_[offset] == 0) {
        entry = {State::done};
        continue;
      }
      const bool goes_on = counts.contains(offset - 1) && counts[offset - 1] == entry.count + 1;
      const bool is_cautious = entry.count >= 1 && entry.count * 2 >= rules.delivery_limit;
      if (is_cautious && counts.empty()) cautious_left = cautious_count(offset, covered.end.value);
      const bool has_quota =
          std::ssize(counts) < claim.max_records && model_.is_deliverable(offset);
      if (is_cautious || cautious_left) {
        if (!has_quota || !(goes_on || counts.empty()) || (*cautious_left)-- == 0) break;
      } else if (!has_quota && (claim.is_strict || !goes_on ||
                                batch_end_of_[offset - 1] != batch_end_of_[offset])) {
        break;
      }
      counts[offset] = ++entry.count;
      entry = {State::acquired, entry.count, claim.holder, now_ + rules.lock_duration};
    }
    return counts;
  }

  [[nodiscard]] int64_t cautious_count(int64_t first, int64_t end) const {
    const int16_t count = model_.records[first].count;
    if (count + 1 >= model_.rules.delivery_limit) return 1;
    int64_t alike = 0;
    while (first + alike < end && model_.records[first + alike].state == State::available &&
           model_.records[first + alike].count == count) {
      ++alike;
    }
    for (int past = count; past * 2 >= model_.rules.delivery_limit; --past) alike /= 2;
    return std::max<int64_t>(alike, 1);
  }

  /// Mostly for what the holder has, and now and then for what it has not.
  void acknowledge(Holder holder) {
    std::vector<Acknowledgement> verdicts;
    for (int64_t offset = 0; offset < partition_end + 2; ++offset) {
      const bool is_held = model_.records[offset].holder == holder;
      if (is_held ? random_.one_in(6) : !random_.one_in(300)) continue;
      if (verdicts.empty() || verdicts.back().offsets.end != Offset(offset) || random_.one_in(4)) {
        verdicts.push_back({{Offset(offset)}, static_cast<Verdict>(random_.below(5))});
      }
      verdicts.back().offsets.end = Offset(offset + 1);
    }
    ASSERT_EQ(deliveries_.acknowledge(holder, verdicts, model_.rules, now_).code,
              model_.acknowledge(holder, verdicts, now_));
  }

  void take_back(Holder holder, bool by_time) {
    if (by_time) {
      deliveries_.expire(now_ += Milliseconds(pick(1, 8)), model_.rules);
    } else {
      deliveries_.release_all(holder, model_.rules);
    }
    for (Model::Entry& entry : model_.records) {
      if (entry.state != State::acquired) continue;
      if (by_time ? entry.expiry <= now_ : entry.holder == holder) model_.release(entry);
    }
  }

  void forget(bool letters) {
    const int64_t first = letters ? pick(0, model_.start() + 5) : 0;
    const int64_t end = std::min(model_.start() + pick(0, letters ? 40 : 2), partition_end);
    if (letters) {
      deliveries_.archive({Offset(first), Offset(end)});
    } else {
      deliveries_.skip({Offset(first), Offset(end)});
    }
    for (int64_t offset = first; offset < end; ++offset) {
      Model::Entry& entry = model_.records[offset];
      if (letters ? entry.is_letter() : entry.state == State::available) entry = {State::done};
    }
  }

  sim::Random random_;
  Model model_;
  Deliveries deliveries_{{}};
  StoredDeliveries last_stored_;
  std::vector<OffsetRange> batches_;
  /// Zero in a gap.
  std::vector<int64_t> batch_end_of_;
  Instant now_;
};

TEST(QueueModel, RangesBehaveAsSingleRecordsDo) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Trial trial(seed);
    for (int step = 0; !trial.is_finished(); ++step) {
      trial.step();
      trial.compare();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
      ASSERT_LT(step, 20'000) << "seed " << seed << " does not drain";
    }
  }
}

}  // namespace
}  // namespace weir::queues
