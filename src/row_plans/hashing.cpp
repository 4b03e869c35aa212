#include "row_plans/hashing.hpp"

#include <absl/cleanup/cleanup.h>

namespace weir::row_plans {
namespace {

/// A side's rows, chained by key in the order of their coming.
class JoinTable {
 public:
  static constexpr uint32_t end = UINT32_MAX;

  JoinTable(Allowance& allowance, const JoinSide& side)
      : keys_(allowance, side.keys.size()), rows_(allowance, side.columns.to.size()) {}

  void fill(JoinSide& side) {
    side.input->produce([&] {
      const Cells key = side.keys.evaluate();
      const auto row = static_cast<uint32_t>(rows_.size());
      rows_.add(side.columns.from);
      next_.push_back(end);
      if (has_null(key)) return true;
      if (const auto [number, is_new] = keys_.insert(key); is_new) {
        chains_.push_back({row, row});
      } else {
        next_[std::exchange(chains_[number].last, row)] = row;
      }
      return true;
    });
  }

  [[nodiscard]] uint32_t first(Cells key) const {
    const std::optional<size_t> number = keys_.find(key);
    return number ? chains_[*number].first : end;
  }
  [[nodiscard]] uint32_t next(uint32_t row) const { return next_[row]; }
  [[nodiscard]] const RowBuffer& rows() const { return rows_; }

  void clear() {
    keys_.clear();
    rows_.clear();
    recycle(chains_);
    recycle(next_);
  }

 private:
  struct Chain {
    uint32_t first;
    uint32_t last;
  };

  KeySet keys_;
  RowBuffer rows_;
  std::vector<Chain> chains_;
  std::vector<uint32_t> next_;
};

class HashLookup final : public Operator, public Cache {
 public:
  HashLookup(Runtime& runtime, JoinSide stored, Tuple wanted, bool can_rerun)
      : transaction_(runtime.transaction),
        stored_(std::move(stored)),
        wanted_(std::move(wanted)),
        can_rerun_(can_rerun),
        table_(runtime.allowance, stored_) {
    text = describe(wanted_.size() > 0 ? "Hash Lookup" : "Materialize", {stored_.input.get()});
    runtime.add(*this);
  }

  bool produce(Emit emit) override {
    const Cells key = wanted_.evaluate();
    if (has_null(key)) return true;
    if (can_rerun_ && !std::exchange(was_asked_, true)) return search(key, emit);
    if (!is_filled_) {
      table_.fill(stored_);
      is_filled_ = true;
    }
    for (uint32_t row = table_.first(key); row != JoinTable::end; row = table_.next(row)) {
      transaction_.poll();
      stored_.columns.load(table_.rows()[row]);
      if (!emit()) return false;
    }
    return true;
  }

  void forget() override {
    table_.clear();
    was_asked_ = false;
    is_filled_ = false;
  }

 private:
  bool search(Cells key, Emit emit) {
    const auto is_equal = [](const rows::Datum* left, const rows::Datum* right) {
      return rows::compare(*left, *right) == 0;
    };
    return stored_.input->produce([&] {
      if (!std::ranges::equal(key, stored_.keys.evaluate(), is_equal)) return true;
      stored_.columns.copy();
      return emit();
    });
  }

  tables::Transaction& transaction_;
  JoinSide stored_;
  Tuple wanted_;
  const bool can_rerun_;
  JoinTable table_;
  bool was_asked_ = false;
  bool is_filled_ = false;
};

class FullJoin final : public Operator {
 public:
  FullJoin(Runtime& runtime, JoinSide left, JoinSide right, Expressions conditions)
      : transaction_(runtime.transaction),
        left_(std::move(left)),
        right_(std::move(right)),
        conditions_(std::move(conditions)),
        table_(runtime.allowance, right_) {
    text = describe("Hash Full Join", {left_.input.get(), right_.input.get()});
  }

  bool produce(Emit emit) override {
    const absl::Cleanup release = [this] {
      table_.clear();
      recycle(is_matched_);
    };
    table_.fill(right_);
    is_matched_.resize(table_.rows().size());
    if (!left_.input->produce([&] { return join_row(emit); })) return false;
    left_.columns.set_null();
    for (size_t row = 0; row < is_matched_.size(); ++row) {
      if (is_matched_[row] != 0) continue;
      transaction_.poll();
      right_.columns.load(table_.rows()[row]);
      if (!emit()) return false;
    }
    return true;
  }

 private:
  bool join_row(Emit emit) {
    left_.columns.copy();
    bool has_match = false;
    for (uint32_t row = table_.first(left_.keys.evaluate()); row != JoinTable::end;
         row = table_.next(row)) {
      transaction_.poll();
      right_.columns.load(table_.rows()[row]);
      if (!all_hold(conditions_)) continue;
      has_match = true;
      is_matched_[row] = 1;
      if (!emit()) return false;
    }
    if (has_match) return true;
    right_.columns.set_null();
    return emit();
  }

  tables::Transaction& transaction_;
  JoinSide left_;
  JoinSide right_;
  const Expressions conditions_;
  JoinTable table_;
  std::vector<uint8_t> is_matched_;
};

class Combine final : public Operator {
 public:
  Combine(Runtime& runtime, Combination how, OperatorPointer left, OperatorPointer right,
          std::span<rows::Datum> cells)
      : how_(how),
        left_(std::move(left)),
        right_(std::move(right)),
        keys_(runtime.allowance, cells.size()) {
    for (const rows::Datum& cell : cells) cells_.push_back(&cell);
    text =
        describe(how < Combination::except ? "Intersect" : "Except", {left_.get(), right_.get()});
  }

  bool produce(Emit emit) override {
    const absl::Cleanup release = [this] {
      keys_.clear();
      recycle(counts_);
    };
    right_->produce([this] {
      const auto [number, is_new] = keys_.insert(cells_);
      if (is_new) counts_.push_back(0);
      ++counts_[number];
      return true;
    });
    return left_->produce([&] { return !keeps_row() || emit(); });
  }

 private:
  bool keeps_row() {
    if (how_ == Combination::except) return keys_.insert(cells_).second;
    const std::optional<size_t> number = keys_.find(cells_);
    const bool is_matched = number && counts_[*number] > 0;
    if (is_matched) counts_[*number] = how_ == Combination::intersect ? 0 : counts_[*number] - 1;
    return is_matched != (how_ == Combination::except_all);
  }

  const Combination how_;
  const OperatorPointer left_;
  const OperatorPointer right_;
  std::vector<const rows::Datum*> cells_;
  KeySet keys_;
  /// For each key, the rows of the right side that have not been paired.
  std::vector<uint64_t> counts_;
};

}  // namespace

OperatorPointer hash_lookup(Runtime& runtime, JoinSide stored, Tuple wanted, bool can_rerun) {
  return std::make_unique<HashLookup>(runtime, std::move(stored), std::move(wanted), can_rerun);
}

OperatorPointer full_join(Runtime& runtime, JoinSide left, JoinSide right, Expressions conditions) {
  return std::make_unique<FullJoin>(runtime, std::move(left), std::move(right),
                                    std::move(conditions));
}

OperatorPointer distinct(Runtime& runtime, OperatorPointer input, Tuple keys) {
  std::string text = describe("Distinct", {input.get()});
  auto seen = std::make_unique<KeySet>(runtime.allowance, keys.size());
  return make_operator(std::move(text), [input = std::move(input), keys = std::move(keys),
                                         seen = std::move(seen)](Emit emit) mutable {
    const absl::Cleanup release = [&] { seen->clear(); };
    return input->produce([&] { return !seen->insert(keys.evaluate()).second || emit(); });
  });
}

OperatorPointer combine(Runtime& runtime, Combination how, OperatorPointer left,
                        OperatorPointer right, std::span<rows::Datum> cells) {
  return std::make_unique<Combine>(runtime, how, std::move(left), std::move(right), cells);
}

SharedRows::SharedRows(Runtime& runtime, OperatorPointer input,
                       std::vector<const rows::Datum*> cells)
    : input_(std::move(input)), cells_(std::move(cells)), rows_(runtime.allowance, cells_.size()) {
  runtime.add(*this);
}

const RowBuffer& SharedRows::rows() {
  if (is_filled_) return rows_;
  input_->produce([this] {
    rows_.add(cells_);
    return true;
  });
  is_filled_ = true;
  return rows_;
}

void SharedRows::forget() {
  rows_.clear();
  is_filled_ = false;
}

OperatorPointer scan_shared(Runtime& runtime, std::shared_ptr<SharedRows> shared,
                            std::span<rows::Datum> cells) {
  return make_operator(describe("CTE Scan"),
                       [&runtime, shared = std::move(shared), cells](Emit emit) {
                         return emit_rows(runtime, shared->rows(), cells, emit);
                       });
}

bool emit_rows(Runtime& runtime, const RowBuffer& buffer, std::span<rows::Datum> cells, Emit emit) {
  for (size_t row = 0; row < buffer.size(); ++row) {
    runtime.transaction.poll();
    std::ranges::copy(buffer[row], cells.begin());
    if (!emit()) return false;
  }
  return true;
}

}  // namespace weir::row_plans
