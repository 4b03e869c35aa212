#include "circuits/aggregate.hpp"

#include "circuits/groups.hpp"
#include "dialect/duckdb_errors.hpp"

namespace weir::circuits {
namespace {

using rows::Datum;

class Aggregate final : public Operator {
 public:
  Aggregate(const Setup& setup, const Aggregation& aggregation)
      : Operator(setup),
        plan_(aggregation),
        stored_(stored_types(aggregation)),
        totals_(aggregation.measures.size()) {
    for (const Measure& measure : plan_.measures)
      value_decoders_.emplace_back(std::span(&measure.argument_type, 1));
  }

  void push(size_t /*port*/, const Batch& batch) override { groups_.add(batch); }
  [[nodiscard]] size_t pending() const override {
    return groups_.size() + groups_.values.pending();
  }

  void finish() override {
    std::vector<std::pair<ByteView, const Groups::Group*>> touched;
    for (Operator* peer : peers) {
      for (const Groups::Group& group : static_cast<Aggregate*>(peer)->groups_.all()) {
        if (part_for(group.key, part.count) == part.index) touched.emplace_back(group.key, &group);
      }
    }
    std::ranges::sort(touched);
    Changes values =
        groups_.values.gather(*this, [](Aggregate& one) -> auto& { return one.groups_.values; });
    if (plan_.is_global && part.step.is_first && touched.empty() &&
        part_for({}, part.count) == part.index)
      update({}, {}, {});
    const auto have_one_key = [](const auto& one, const auto& other) {
      return one.first == other.first;
    };
    for (const auto run : touched | std::views::chunk_by(have_one_key)) {
      const ByteView key = run.front().first;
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
  /// A group's row in the result, or why it has none.
  struct Result {
    rows::Row measures;
    int64_t copies = 0;
    std::optional<sql::Failure> failure;
  };

  static Types stored_types(const Aggregation& aggregation) {
    Types types(aggregation.input.begin(), aggregation.input.begin() + aggregation.group_count);
    types.emplace_back(duckdb::LogicalType::BIGINT);
    for (const Measure& measure : aggregation.measures) Total::add_stored_types(measure, types);
    return types;
  }

  [[nodiscard]] std::span<Datum> stored_total(size_t measure) {
    return std::span(row_).subspan(plan_.group_count + 1 + measure * Total::stored_width,
                                   Total::stored_width);
  }
  [[nodiscard]] rows::RowView group_columns() const {
    return std::span(row_).first(plan_.group_count);
  }

  /// False if there is no such group.
  bool load(ByteView key) {
    const std::optional<ByteView> stored = part.draft.get(place_, key);
    if (stored) {
      stored_.codec().decode(*stored, row_);
    } else {
      std::ranges::fill(row_, Datum());
    }
    weight_ = stored ? row_[plan_.group_count].integer() : 0;
    for (size_t place = 0; place < totals_.size(); ++place)
      totals_[place].load(plan_.measures[place], stored_total(place));
    return stored.has_value();
  }

  void store(ByteView key) {
    row_[plan_.group_count] = Datum(weight_);
    for (size_t place = 0; place < totals_.size(); ++place)
      totals_[place].store(plan_.measures[place], stored_total(place));
    bytes_.clear();
    stored_.codec().encode(row_, bytes_);
    part.draft.put(place_, key, bytes_);
  }

  void compute(bool exists, Result& result) {
    result.measures.clear();
    result.failure.reset();
    result.copies = exists ? 1 : 0;
    if (!exists) return;
    if (plan_.copies != nullptr) {
      result.copies = plan_.copies(totals_[0].count, totals_[1].count);
      return;
    }
    try {
      for (size_t place = 0; place < totals_.size(); ++place)
        result.measures.push_back(totals_[place].result(plan_.measures[place]));
    } catch (const std::exception& exception) {
      result.failure = sql::translate(exception, {});
    }
  }

  void give(const Result& result, int64_t sign) {
    if (result.copies == 0) return;
    if (result.failure) return part.note_fault(*result.failure, heading, group_columns(), sign);
    output_.put(group_columns()).put(result.measures).end_row(sign * result.copies);
  }

  void update(ByteView key, std::span<const std::pair<ByteView, const Groups::Group*>> changes,
              Changes values) {
    const bool existed = load(key);
    // Such a group never changes.
    if (existed && plan_.is_append_only && totals_.empty()) return;
    if (!existed && !changes.empty())
      std::ranges::copy(changes.front().second->columns, row_.begin());
    if (!plan_.waits_for_close) compute(existed, before_);
    for (const auto& [same, change] : changes) {
      weight_ += change->weight;
      for (size_t place = 0; place < totals_.size(); ++place)
        totals_[place].add(plan_.measures[place], change->totals[place]);
    }
    add_values(key, values);

    const bool exists = weight_ != 0 || plan_.is_global;
    if (exists) {
      store(key);
    } else if (existed) {
      part.draft.erase(place_, key);
    }
    if (plan_.expiry && exists != existed && !row_[plan_.expiry->column].is_null()) {
      const int64_t time = row_[plan_.expiry->column].integer();
      exists ? timers_.set(time, key) : timers_.cancel(time, key);
    }
    if (plan_.waits_for_close) return;
    compute(exists, after_);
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
    for (const auto run : values | std::views::chunk_by(have_one_measure)) {
      const size_t place = measure_of(run.front());
      const Measure& measure = plan_.measures[place];
      Total& total = totals_[place];
      bool has_lost = false;
      for (const Change& change : run) {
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
    totals_[place].extreme =
        first != nullptr ? value_decoders_[place](first->row()).front() : Datum();
  }

  bool close(ByteView key) {
    if (load(key)) {
      if (plan_.waits_for_close) {
        compute(true, after_);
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
  RowDecoder stored_;
  std::deque<RowDecoder> value_decoders_;
  BatchWriter output_{*this, heading.types};

  /// The group at hand.
  rows::Row row_ = rows::Row(stored_.width());
  int64_t weight_ = 0;
  std::vector<Total> totals_;
  Result before_;
  Result after_;
  Bytes bytes_;
};

}  // namespace

Factory make_aggregate(Aggregation aggregation) {
  return factory_of<Aggregate>(std::move(aggregation));
}

}  // namespace weir::circuits
