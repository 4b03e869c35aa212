#include "circuits/threshold.hpp"

#include <duckdb/execution/expression_executor.hpp>

#include "circuits/keyed_operator.hpp"

namespace weir::circuits {
namespace {

class Sweeper final : public KeyedOperator {
 public:
  Sweeper(const Setup& setup, const Threshold& threshold)
      : KeyedOperator(setup, threshold.layout), plan_(threshold) {}

 private:
  rows::Datum present_value() {
    if (!plan_.formula) return rows::Datum(plan_.frontier.at(part.step));
    if (!executor_) executor_.emplace(part.context, *plan_.formula);
    duckdb::DataChunk clock;
    clock.data.emplace_back(duckdb::Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(part.step.now)));
    clock.SetCardinality(1);
    duckdb::Vector value(plan_.formula->return_type, 1);
    executor_->ExecuteExpression(clock, value);
    return rows::to_datum(value.GetValue(0));
  }

  [[nodiscard]] bool has_rows() const { return part_for({}, part.count) == part.index; }

  void begin_step() override {
    if (!has_rows()) return;
    has_acted_ = false;
    end_.clear();
    const rows::Datum value = present_value();
    if (!value.is_null() && (plan_.formula || part.may_fire_timers)) {
      rows::append_key(value, duckdb::LogicalType::ANY, false, end_);
      if (plan_.is_inclusive) end_ = past(end_);
    }
    // A clock may be set back, and what has been passed must stay so.
    if (const auto stored = part.draft.get(map(1), {}); stored && *stored > end_) end_ = *stored;
  }

  void apply(Changes changes) override {
    has_acted_ = true;
    for (const Change& change : changes) {
      if (change.is_null) continue;
      const bool waits = change.bytes >= end_ || (!plan_.is_append_only && waiting_.has(change));
      if (waits) waiting_.add(change);
      if (waits != plan_.admits) output.put(decode(change.row())).end_row(change.weight);
    }
  }

  void end_step() override {
    if (!has_rows()) return;
    waiting_.open({}, end_);
    for (size_t count = 0; const Change* const entry = waiting_.next(); ++count) {
      if (count >= STANDARD_VECTOR_SIZE && part.is_full()) {
        part.has_timers_left = true;
        break;
      }
      has_acted_ = true;
      output.put(decode(entry->row())).end_row(plan_.admits ? entry->weight : -entry->weight);
      waiting_.erase(*entry);
    }
    if (has_acted_) part.draft.put(map(1), {}, end_);
  }

  const Threshold& plan_;
  Bag waiting_{part.draft, map(0)};
  std::optional<duckdb::ExpressionExecutor> executor_;
  /// The rows below this have been passed.
  Bytes end_;
  bool has_acted_ = false;
};

}  // namespace

Factory make_threshold(Threshold threshold) { return factory_of<Sweeper>(std::move(threshold)); }

}  // namespace weir::circuits
