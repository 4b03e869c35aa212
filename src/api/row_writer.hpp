#pragma once

#include <span>
#include <string>

#include "json_schema/syntax.hpp"
#include "pgwire/encoders.hpp"

namespace weir::api {

/// Writes a result's rows as JSON arrays, with each value as PostgreSQL's `to_json` gives it.
class RowWriter {
 public:
  /// With `quotes_numbers`, those that a double may not hold exactly are strings.
  RowWriter(std::span<const sql::Column> columns, bool quotes_numbers);

  void append(const sql::Rows& rows, size_t row, std::string& to);

 private:
  enum class Style { bare, quoted, boolean, moment, text, bytes, json };
  struct Writer {
    Style style;
    bool is_array;
    pgwire::ValueEncoder encode;
  };

  [[nodiscard]] static Style style_of(sql::Type type, bool quotes_numbers);
  void append_value(const Writer& writer, const sql::ColumnValues& column, size_t row,
                    std::string& to);

  std::vector<Writer> writers_;
  json_schema::SyntaxChecker checker_;
};

}  // namespace weir::api
