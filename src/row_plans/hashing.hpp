#pragma once

#include "row_plans/row_buffer.hpp"

/// The operators that keep rows in hash tables.
namespace weir::row_plans {

/// One side of a join.
struct JoinSide {
  OperatorPointer input;
  Tuple keys;
  Carried columns;
};

/// The rows of `stored` whose keys equal `wanted`, for the inner side of a loop. They must stay the
/// same through a run of the statement. If `can_rerun`, they are kept only once a second row asks.
[[nodiscard]] OperatorPointer hash_lookup(Runtime& runtime, JoinSide stored, Tuple wanted,
                                          bool can_rerun);
/// The conditions read both sides' own cells.
[[nodiscard]] OperatorPointer full_join(Runtime& runtime, JoinSide left, JoinSide right,
                                        Expressions conditions);

/// The first row with each key.
[[nodiscard]] OperatorPointer distinct(Runtime& runtime, OperatorPointer input, Tuple keys);

enum class Combination { intersect, intersect_all, except, except_all };
/// Both inputs give their rows in `cells`.
[[nodiscard]] OperatorPointer combine(Runtime& runtime, Combination how, OperatorPointer left,
                                      OperatorPointer right, std::span<rows::Datum> cells);

/// The rows of a WITH query, which runs at most once in a run of the statement.
class SharedRows final : public Cache {
 public:
  SharedRows(Runtime& runtime, OperatorPointer input, std::vector<const rows::Datum*> cells);

  [[nodiscard]] const RowBuffer& rows();
  void forget() override;

 private:
  const OperatorPointer input_;
  const std::vector<const rows::Datum*> cells_;
  RowBuffer rows_;
  bool is_filled_ = false;
};

[[nodiscard]] OperatorPointer scan_shared(Runtime& runtime, std::shared_ptr<SharedRows> shared,
                                          std::span<rows::Datum> cells);

/// Gives each of `buffer`'s rows in `cells`.
bool emit_rows(Runtime& runtime, const RowBuffer& buffer, std::span<rows::Datum> cells, Emit emit);

}  // namespace weir::row_plans
