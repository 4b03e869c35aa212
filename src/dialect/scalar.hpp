#pragma once

#include <duckdb/common/types/vector.hpp>
#include <memory>
#include <span>

#include "dialect/query.hpp"
#include "dialect/values.hpp"

namespace duckdb {
class Expression;
}

namespace weir::sql {

/// An expression that reads no table, evaluated without DuckDB's optimiser and executor, which cost
/// far more than it does. Its calls need a context within a transaction, and raise their failures.
class Scalar {
 public:
  /// `query` selects the expression alone.
  explicit Scalar(Query query);
  ~Scalar();

  /// Does nothing if the last binding still holds. `now()` may change only with `epoch`, and the
  /// session's settings not at all.
  void bind(duckdb::ClientContext& context, uint64_t epoch, std::span<const Type> types,
            std::span<const Argument> arguments);
  /// A value for each of `count` rows. Thread-safe.
  [[nodiscard]] duckdb::Vector evaluate(duckdb::ClientContext& context, size_t count) const;

 private:
  const Query query_;
  std::unique_ptr<duckdb::Expression> bound_;
  uint64_t epoch_ = 0;
};

}  // namespace weir::sql
