#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dialect/failure.hpp"
#include "dialect/values.hpp"

namespace weir::sql {

/// A statement under way. Destroying it abandons what is left. It must not outlive its session.
class Cursor {
 public:
  virtual ~Cursor() = default;

  /// Empty if the statement gives no rows.
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] bool has_rows() const { return !columns_.empty(); }
  /// Whether its rows go in the binary format when the client does not say.
  [[nodiscard]] virtual bool prefers_binary() const { return false; }

  /// Such a one has no last row, and now and then gives none, so that its client can be served.
  [[nodiscard]] virtual bool is_endless() const { return false; }
  /// The next rows, at most `max_rows` and valid until the next call. Null after the last, and only
  /// then is the statement sure to have done its work. Blocks.
  [[nodiscard]] Outcome<const Rows*> fetch(size_t max_rows = SIZE_MAX) { return next(max_rows); }
  /// What the client is told after the last row, if it has been sent `rows` of them.
  [[nodiscard]] virtual std::string tag(size_t rows) const = 0;

 protected:
  explicit Cursor(std::vector<Column> columns) : columns_(std::move(columns)) {}

 private:
  virtual Outcome<const Rows*> next(size_t max_rows) = 0;

  std::vector<Column> columns_;
};

/// What a statement that is not a query has done.
struct Completion {
  std::string tag;
  /// Null unless it gives rows.
  std::unique_ptr<Cursor> rows;
};

/// A cursor that does `work` at the first fetch.
[[nodiscard]] std::unique_ptr<Cursor> defer(std::vector<Column> columns,
                                            std::move_only_function<Outcome<Completion>()> work);

}  // namespace weir::sql
