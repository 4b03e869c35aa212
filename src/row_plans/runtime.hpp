#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "row_plans/machine.hpp"
#include "row_plans/memory.hpp"

/// Each column of a running plan is a *cell* at a fixed address. An operator sets its cells to a
/// row and calls the one above it, whose expressions read them.
namespace weir::row_plans {

/// Says whether more rows are wanted.
using Emit = absl::FunctionRef<bool()>;

class Operator {
 public:
  virtual ~Operator() = default;

  /// Goes through its rows from the start. False if `emit` stopped it.
  virtual bool produce(Emit emit) = 0;
  [[nodiscard]] bool has_row() {
    return !produce([] { return false; });
  }

  /// Its part of the plan's text.
  std::string text;
};
using OperatorPointer = std::unique_ptr<Operator>;

/// An operator whose `produce` is `body`.
template <typename Body>
OperatorPointer make_operator(std::string text, Body body) {
  struct Made final : Operator {
    explicit Made(Body given) : run(std::move(given)) {}
    bool produce(Emit emit) override { return run(emit); }
    Body run;
  };
  auto made = std::make_unique<Made>(std::move(body));
  made->text = std::move(text);
  return made;
}

/// An expression whose value `body` returns.
template <typename Body>
rows::ExpressionPointer make_expression(Body body) {
  struct Made final : rows::Expression {
    explicit Made(Body given) : compute(std::move(given)) {}
    const rows::Datum& evaluate() override { return result = compute(); }
    Body compute;
    rows::Datum result;
  };
  return std::make_unique<Made>(std::move(body));
}

using Cells = std::span<const rows::Datum* const>;
using Expressions = std::vector<rows::ExpressionPointer>;

/// Keeps, for one run of a statement, what does not change during it.
class Cache {
 public:
  virtual ~Cache() = default;

  virtual void forget() = 0;
};

/// What the operators and expressions of one statement share. It outlives them.
class Runtime {
 public:
  Runtime(Machine& owner, Allowance& memory)
      : machine(owner), transaction(owner.transaction()), allowance(memory) {}

  [[nodiscard]] std::span<rows::Datum> new_cells(size_t count) {
    return cells_.emplace_back(count);
  }
  /// `cells` as a row, if they are ours and already side by side. Otherwise empty.
  [[nodiscard]] rows::RowView as_row(Cells cells) const {
    const auto address = [](const rows::Datum& cell) { return &cell; };
    for (const rows::Row& row : cells_) {
      if (const auto found = std::ranges::search(row, cells, {}, address))
        return {found.begin(), found.end()};
    }
    return {};
  }
  void add(Cache& cache) { caches_.push_back(&cache); }
  /// Call it however a run ends.
  void end_run() {
    for (Cache* cache : caches_) cache->forget();
  }

  Machine& machine;
  tables::Transaction& transaction;
  Allowance& allowance;

 private:
  std::vector<rows::Row> cells_;
  std::vector<Cache*> caches_;
};

/// Several values that are computed together.
class Tuple {
 public:
  Tuple() = default;
  explicit Tuple(Expressions values) : values_(std::move(values)), cells_(values_.size()) {}

  [[nodiscard]] size_t size() const { return values_.size(); }
  Cells evaluate() {
    for (size_t place = 0; place < values_.size(); ++place)
      cells_[place] = &values_[place]->evaluate();
    return cells_;
  }

 private:
  Expressions values_;
  std::vector<const rows::Datum*> cells_;
};

/// The columns that an operator takes from its input's cells, and gives in cells of its own.
struct Carried {
  void copy() const {
    for (size_t place = 0; place < to.size(); ++place) to[place] = *from[place];
  }
  void load(rows::RowView row) const { std::ranges::copy(row, to.begin()); }
  void set_null() const { std::ranges::fill(to, rows::Datum()); }

  std::vector<const rows::Datum*> from;
  std::span<rows::Datum> to;
};

[[nodiscard]] inline bool has_null(Cells cells) {
  return std::ranges::any_of(cells, &rows::Datum::is_null);
}

[[nodiscard]] inline bool all_hold(const Expressions& conditions) {
  for (const rows::ExpressionPointer& condition : conditions) {
    if (!condition->holds()) return false;
  }
  return true;
}

/// `label`, with the texts of the inputs indented under it.
[[nodiscard]] std::string describe(std::string_view label,
                                   std::initializer_list<const Operator*> inputs = {});

}  // namespace weir::row_plans
