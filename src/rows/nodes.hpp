#pragma once

#include <duckdb/common/types.hpp>
#include <memory>
#include <vector>

#include "rows/expression.hpp"

/// What the files that compile expressions share.
namespace weir::rows {

/// A child of a node. A cell or a constant is read without a call.
class Input {
 public:
  explicit Input(ExpressionPointer node);

  const Datum& get() { return cell_ != nullptr ? *cell_ : node_->evaluate(); }
  [[nodiscard]] bool is_constant() const { return is_constant_; }
  [[nodiscard]] bool is_cell(const Datum& cell) const { return cell_ == &cell; }
  [[nodiscard]] ExpressionPointer take() { return std::move(node_); }

 private:
  const Datum* cell_ = nullptr;
  ExpressionPointer node_;
  bool is_constant_ = false;
};
using Inputs = std::vector<Input>;

/// Gives a constant in place of `node`, which reads only constants, unless it fails. It then fails
/// only if it is reached.
[[nodiscard]] ExpressionPointer fold(ExpressionPointer node);

/// DuckDB's own computation of one function, cast or operator.
class Delegate {
 public:
  /// `inputs` are for the children of `bound`.
  Delegate(duckdb::ClientContext& context, const duckdb::Expression& bound, Inputs& inputs);
  Delegate(Delegate&&) noexcept;
  ~Delegate();

  /// `arguments` has one for each child. The result is valid until the next call.
  const Datum& call(const Datum* const* arguments);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A function or a cast, before its node is chosen.
struct Call {
  duckdb::ClientContext& context;
  const duckdb::Expression& bound;
  std::vector<duckdb::LogicalType> types;
  Inputs inputs;
};

/// Gives NULL if any input is. Otherwise `compute(result, inputs...)` takes the usual cases, and
/// by giving false leaves the rest to DuckDB, so that errors are the same in both.
template <size_t Arity, typename Compute>
class NativeCall final : public Expression {
 public:
  NativeCall(Call& call, Compute compute)
      : compute_(std::move(compute)),
        delegate_(call.context, call.bound, call.inputs),
        inputs_(std::move(call.inputs)) {}

  const Datum& evaluate() override { return evaluate(std::make_index_sequence<Arity>()); }

 private:
  template <size_t... Index>
  const Datum& evaluate(std::index_sequence<Index...>) {
    const Datum* const values[] = {&inputs_[Index].get()...};
    for (const Datum* value : values) {
      if (value->is_null()) return *value;
    }
    if (compute_(result_, *values[Index]...)) [[likely]] {
      return result_;
    }
    return delegate_.call(values);
  }

  Datum result_;
  [[no_unique_address]] Compute compute_;
  Delegate delegate_;
  Inputs inputs_;
};

template <size_t Arity, typename Compute>
ExpressionPointer native(Call& call, Compute compute) {
  return std::make_unique<NativeCall<Arity, Compute>>(call, std::move(compute));
}

/// These give null, and leave `call` as it is, if they have no node for it.
[[nodiscard]] ExpressionPointer compile_arithmetic(Call& call, std::string_view name);
[[nodiscard]] ExpressionPointer compile_function(Call& call, std::string_view name);
[[nodiscard]] ExpressionPointer compile_cast(Call& call);
/// Comparisons, AND, OR, NOT, CASE and the like.
[[nodiscard]] ExpressionPointer compile_logic(Call& call);

}  // namespace weir::rows
