#include "row_plans/aggregation.hpp"

#include <absl/cleanup/cleanup.h>

#include <numeric>

#include "row_plans/row_buffer.hpp"

namespace weir::row_plans {
namespace {

/// Gives an accumulator the rows that its call takes, in the order that it asks for.
class Feeder {
 public:
  Feeder(Runtime& runtime, AggregateCall call)
      : transaction_(runtime.transaction),
        call_(std::move(call)),
        numbered_(1 + call_.arguments.size(), &group_),
        seen_(runtime.allowance, numbered_.size()),
        waiting_(runtime.allowance, call_.sort_keys.size() + numbered_.size()) {}

  [[nodiscard]] Accumulator& accumulator() const { return *call_.accumulator; }

  void take(size_t group) {
    if (call_.filter && !call_.filter->holds()) return;
    const Cells arguments = call_.arguments.evaluate();
    if (!call_.is_distinct && call_.directions.empty())
      return accumulator().update(group, arguments);
    group_ = rows::Datum(static_cast<int64_t>(group));
    std::ranges::copy(arguments, numbered_.begin() + 1);
    if (call_.is_distinct && !seen_.insert(numbered_).second) return;
    if (call_.directions.empty()) return accumulator().update(group, arguments);
    waiting_.add(call_.sort_keys.evaluate(), numbered_);
  }

  /// Call it after the last row.
  void flush() {
    if (waiting_.size() == 0) return;
    std::vector<uint32_t> order(waiting_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [this](uint32_t left, uint32_t right) {
      transaction_.poll();
      return compare_rows(waiting_[left], waiting_[right], call_.directions) < 0;
    });
    for (const uint32_t place : order) {
      transaction_.poll();
      const rows::RowView row = waiting_[place].subspan(call_.directions.size());
      for (size_t column = 1; column < row.size(); ++column) numbered_[column] = &row[column];
      accumulator().update(row[0].integer(), Cells(numbered_).subspan(1));
    }
  }

  void clear() {
    accumulator().clear();
    if (call_.is_distinct) seen_.clear();
    if (!call_.directions.empty()) waiting_.clear();
  }

 private:
  tables::Transaction& transaction_;
  AggregateCall call_;
  rows::Datum group_;
  /// The group's number, and then the arguments.
  std::vector<const rows::Datum*> numbered_;
  KeySet seen_;
  RowBuffer waiting_;
};

class Aggregate final : public Operator {
 public:
  Aggregate(Runtime& runtime, OperatorPointer input, Tuple keys, std::vector<AggregateCall> calls,
            std::span<rows::Datum> cells)
      : transaction_(runtime.transaction),
        input_(std::move(input)),
        keys_(std::move(keys)),
        cells_(cells),
        groups_(runtime.allowance, keys_.size()) {
    for (AggregateCall& call : calls)
      feeders_.push_back(std::make_unique<Feeder>(runtime, std::move(call)));
    text = describe(is_grouped() ? "Hash Aggregate" : "Aggregate", {input_.get()});
  }

  bool produce(Emit emit) override {
    const absl::Cleanup release = [this] {
      groups_.clear();
      for (const auto& feeder : feeders_) feeder->clear();
    };
    if (!is_grouped()) add_group();
    input_->produce([this] {
      const size_t group = is_grouped() ? find_group() : 0;
      for (const auto& feeder : feeders_) feeder->take(group);
      return true;
    });
    for (const auto& feeder : feeders_) feeder->flush();
    for (size_t group = 0, count = is_grouped() ? groups_.size() : 1; group < count; ++group) {
      transaction_.poll();
      auto cell = std::ranges::copy(groups_[group], cells_.begin()).out;
      for (const auto& feeder : feeders_) *cell++ = feeder->accumulator().finish(group);
      if (!emit()) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] bool is_grouped() const { return keys_.size() > 0; }

  void add_group() {
    for (const auto& feeder : feeders_) feeder->accumulator().add_group();
  }

  size_t find_group() {
    const auto [group, is_new] = groups_.insert(keys_.evaluate());
    if (is_new) add_group();
    return group;
  }

  tables::Transaction& transaction_;
  const OperatorPointer input_;
  Tuple keys_;
  const std::span<rows::Datum> cells_;
  KeySet groups_;
  std::vector<std::unique_ptr<Feeder>> feeders_;
};

}  // namespace

OperatorPointer aggregate(Runtime& runtime, OperatorPointer input, Tuple keys,
                          std::vector<AggregateCall> calls, std::span<rows::Datum> cells) {
  return std::make_unique<Aggregate>(runtime, std::move(input), std::move(keys), std::move(calls),
                                     cells);
}

}  // namespace weir::row_plans
