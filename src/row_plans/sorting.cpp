#include "row_plans/sorting.hpp"

#include <absl/cleanup/cleanup.h>

#include "row_plans/row_buffer.hpp"

namespace weir::row_plans {
namespace {

int compare_values(const rows::Datum& left, const rows::Datum& right, Direction direction) {
  const int order = rows::compare(left, right);
  const bool has_null = left.is_null() || right.is_null();
  return (has_null ? direction.are_nulls_first : direction.is_descending) ? -order : order;
}

class Sort final : public Operator {
 public:
  Sort(Runtime& runtime, OperatorPointer input, Tuple keys, std::vector<Direction> directions,
       Carried columns, const rows::Datum* needed)
      : transaction_(runtime.transaction),
        input_(std::move(input)),
        keys_(std::move(keys)),
        directions_(std::move(directions)),
        columns_(std::move(columns)),
        needed_(needed),
        rows_(runtime.allowance, keys_.size() + columns_.to.size()) {
    const char* const label = needed != nullptr ? "Top-N Sort" : "Sort";
    text = describe(directions_.empty() ? "Materialize" : label, {input_.get()});
  }

  bool produce(Emit emit) override {
    const absl::Cleanup release = [this] {
      rows_.clear();
      recycle(order_);
    };
    const size_t most = needed_ == nullptr || needed_->is_null() ? SIZE_MAX : needed_->integer();
    input_->produce([&] {
      take(most);
      return true;
    });
    if (!directions_.empty()) std::ranges::sort(order_, Precedes{this});
    for (const uint32_t row : order_) {
      transaction_.poll();
      columns_.load(rows_[row].subspan(keys_.size()));
      if (!emit()) return false;
    }
    return true;
  }

 private:
  struct Precedes {
    bool operator()(uint32_t left, uint32_t right) const {
      sort->transaction_.poll();
      const int order = compare_rows(sort->rows_[left], sort->rows_[right], sort->directions_);
      return order != 0 ? order < 0 : left < right;
    }
    Sort* sort;
  };

  /// Once it has `most` rows they are a heap, with the last in order on top.
  void take(size_t most) {
    const Cells key = keys_.evaluate();
    if (order_.size() < most) {
      order_.push_back(rows_.size());
      rows_.add(key, columns_.from);
      if (order_.size() == most) std::ranges::make_heap(order_, Precedes{this});
      return;
    }
    const rows::RowView last = rows_[order_.front()];
    int order = 0;
    for (size_t place = 0; place < key.size() && order == 0; ++place)
      order = compare_values(*key[place], last[place], directions_[place]);
    if (order >= 0) return;
    std::ranges::pop_heap(order_, Precedes{this});
    rows_.replace(order_.back(), key, columns_.from);
    std::ranges::push_heap(order_, Precedes{this});
  }

  tables::Transaction& transaction_;
  const OperatorPointer input_;
  Tuple keys_;
  const std::vector<Direction> directions_;
  const Carried columns_;
  const rows::Datum* const needed_;
  RowBuffer rows_;
  std::vector<uint32_t> order_;
};

}  // namespace

int compare_rows(rows::RowView left, rows::RowView right, std::span<const Direction> directions) {
  for (size_t place = 0; place < directions.size(); ++place) {
    if (const int order = compare_values(left[place], right[place], directions[place]))
      return order;
  }
  return 0;
}

OperatorPointer sort(Runtime& runtime, OperatorPointer input, Tuple keys,
                     std::vector<Direction> directions, Carried columns,
                     const rows::Datum* needed) {
  return std::make_unique<Sort>(runtime, std::move(input), std::move(keys), std::move(directions),
                                std::move(columns), needed);
}

}  // namespace weir::row_plans
