#include "circuits/aggregate.hpp"

#include "circuits/prefetcher.hpp"
#include "circuits/stored_group.hpp"

namespace weir::circuits {
namespace {

using rows::Datum;

class Aggregate final : public Operator {
 public:
  Aggregate(const Setup& setup, const Aggregation& aggregation)
      : Operator(setup), plan_(aggregation) {
    for (const Measure& measure : plan_.measures)
      value_decoders_.emplace_back(std::span(&measure.argument_type, 1));
  }

  void push(size_t /*port*/, const Batch& batch) override { groups_.add(batch); }
  [[nodiscard]] size_t pending() const override {
    return groups_.size() + groups_.values.pending();
  }

  void finish() override {
    std::vector<Groups::Listed> touched;
    for (Operator* peer : peers) static_cast<Aggregate*>(peer)->groups_.list_for(part, touched);
    Groups::sort(touched);
    Changes values =
        groups_.values.gather(*this, [](Aggregate& one) -> auto& { return one.groups_.values; });
    if (plan_.is_global && part.step.is_first && touched.empty() &&
        part_for({}, part.count) == part.index)
      update({}, {}, {});
    const auto key_of = [](const Groups::Listed& one) -> ByteView { return one.second->key; };
    const auto have_one_key = [&](const Groups::Listed& one, const Groups::Listed& other) {
      return key_of(one) == key_of(other);
    };
    Prefetcher ahead(part.draft, place_, std::span<const Groups::Listed>(touched), key_of);
    for (const auto run : touched | std::views::chunk_by(have_one_key)) {
      ahead.reach(run.front());
      const ByteView key = key_of(run.front());
      const auto end =
          std::ranges::find_if(values, [&](const Change& value) { return value.key() != key; });
      update(key, run, {values.begin(), end});
      values = {end, values.end()};
    }
    if (plan_.expiry)
      timers_.fire(plan_.expiry->frontier.at(part.step),
                   [this](ByteView key) { return close(key); });
    output_.flush();
  }

  void reset() override {
    groups_.reset();
    output_.discard();
  }

 private:
  /// False if there is no such group.
  bool load(ByteView key) {
    const std::optional<ByteView> stored = part.draft.get(place_, key);
    group_.load(stored);
    return stored.has_value();
  }

  void give(const StoredGroup::Result& result, int64_t sign) {
    group_.give(result, sign, heading, output_);
  }

  void update(ByteView key, std::span<const Groups::Listed> changes, Changes values) {
    const bool existed = load(key);
    // Such a group never changes.
    if (existed && plan_.is_append_only && plan_.measures.empty()) return;
    if (!existed && !changes.empty())
      std::ranges::copy(changes.front().second->columns, group_.columns().begin());
    if (!plan_.waits_for_close) group_.compute(existed, before_);
    for (const auto& [head, change] : changes) group_.add(*change);
    add_values(key, values);

    const bool exists = group_.weight != 0 || plan_.is_global;
    if (exists) {
      part.draft.put(place_, key, group_.encode());
    } else if (existed) {
      part.draft.erase(place_, key);
    }
    if (plan_.expiry && exists != existed && !group_.columns()[plan_.expiry->column].is_null()) {
      const int64_t time = group_.columns()[plan_.expiry->column].integer();
      exists ? timers_.set(time, key) : timers_.cancel(time, key);
    }
    if (plan_.waits_for_close) return;
    group_.compute(exists, after_);
    const auto are_equal = [](const Datum& one, const Datum& other) {
      return rows::compare(one, other) == 0;
    };
    if (before_.copies == after_.copies && !before_.failure && !after_.failure &&
        std::ranges::equal(before_.measures, after_.measures, are_equal) && is_plainly_equal()) {
      return;
    }
    give(before_, -1);
    give(after_, 1);
  }

  /// Whether equal results are also the same, as 0 and -0, or a day and 24 hours, are not.
  [[nodiscard]] bool is_plainly_equal() const {
    return std::ranges::none_of(after_.measures, [](const Datum& value) {
      return value.kind() == Datum::Kind::interval || value.kind() == Datum::Kind::boxed ||
             (value.kind() == Datum::Kind::real && value.real() == 0);
    });
  }

  /// A value's sort key begins with the number of its measure.
  void add_values(ByteView key, Changes values) {
    const auto measure_of = [](const Change& value) {
      return load_big_endian<uint16_t>(value.sort().data());
    };
    const auto have_one_measure = [&](const Change& one, const Change& other) {
      return measure_of(one) == measure_of(other);
    };
    Prefetcher ahead(part.draft, map(1), values, [&](const Change& value) {
      return plan_.measures[measure_of(value)].is_extreme()
                 ? value.bytes
                 : value.bytes.substr(0, value.row_start);
    });
    for (const auto run : values | std::views::chunk_by(have_one_measure)) {
      const size_t place = measure_of(run.front());
      const Measure& measure = plan_.measures[place];
      Total& total = group_.totals[place];
      bool has_lost = false;
      for (const Change& change : run) {
        ahead.reach(change);
        const Datum& value = value_decoders_[place](change.row()).front();
        if (!measure.is_extreme()) {
          count_distinct(change, measure, value, total);
        } else if (values_.add(change) + change.weight > 0) {
          total.add(measure, value, 1);
        } else {
          has_lost |= !measure.beats(total.extreme, value) || total.extreme.is_null();
        }
      }
      if (has_lost) find_extreme(run.front().bytes.substr(0, key.size() + sizeof(uint16_t)), place);
    }
  }

  /// Values that are equal count once, whatever their stored forms.
  void count_distinct(Change change, const Measure& measure, const Datum& value, Total& total) {
    change.bytes = change.bytes.substr(0, change.row_start);
    if (plan_.is_append_only) {
      if (values_.has(change)) return;
      values_.set(change);
      return total.add(measure, value, 1);
    }
    const int64_t before = values_.add(change);
    if (before == 0 || before + change.weight == 0)
      total.add(measure, value, change.weight > 0 ? 1 : -1);
  }

  void find_extreme(ByteView prefix, size_t place) {
    const bool is_least = plan_.measures[place].kind == Measure::Kind::least;
    values_.open(prefix, past(prefix),
                 is_least ? state::Direction::forward : state::Direction::backward);
    const Change* const first = values_.next();
    group_.totals[place].extreme =
        first != nullptr ? value_decoders_[place](first->row()).front() : Datum();
  }

  bool close(ByteView key) {
    if (load(key)) {
      if (plan_.waits_for_close) {
        group_.compute(true, after_);
        give(after_, 1);
      }
      part.draft.erase(place_, key);
    }
    return !groups_.keeps_values() || values_.clear(part, key, past(key));
  }

  const Aggregation& plan_;
  const state::Place place_ = map(0);
  Bag values_{part.draft, map(1)};
  Timers timers_{part, map(2)};
  Groups groups_{part, plan_};
  std::deque<RowDecoder> value_decoders_;
  BatchWriter output_{*this, heading.types};

  StoredGroup group_{part, plan_};
  StoredGroup::Result before_;
  StoredGroup::Result after_;
};

}  // namespace

Factory make_aggregate(Aggregation aggregation) {
  return factory_of<Aggregate>(std::move(aggregation));
}

}  // namespace weir::circuits
