#pragma once

#include <duckdb/common/types/value.hpp>
#include <span>
#include <string>
#include <vector>

#include "schema/json_schema.hpp"

namespace weir::schema {

using Records = std::vector<std::string>;

/// Summarises records whose offsets start at `first`.
Summary summarize(std::span<const std::string> records, const Limits& limits = {},
                  int64_t first = 0, Summary start = {});

/// "name TYPE, name TYPE"
std::string describe(const Summary& summary, const Limits& limits = {});

/// Some records, inferred and decoded as a query would.
struct Table {
  explicit Table(const Records& records, const Limits& limits = {},
                 std::vector<Wanted> wanted = {});

  /// One column's values as text.
  [[nodiscard]] std::vector<std::string> texts(size_t column = 0) const;

  std::string columns;
  std::shared_ptr<const Schema> schema;
  std::vector<std::vector<duckdb::Value>> rows;
  /// Empty for a record that decodes.
  std::vector<std::string> faults;
};

}  // namespace weir::schema
