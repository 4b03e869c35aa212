#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialect/failure.hpp"

/// Reads values as PostgreSQL's input functions do.
namespace weir::sql {

/// The most elements in an array that a client writes.
constexpr size_t max_array_elements = 1'000'000;

[[nodiscard]] Outcome<void> check_array_length(size_t elements);
/// The refusal of an array of arrays where one of scalars is wanted.
[[nodiscard]] std::unexpected<Failure> refuse_dimensions();

struct ArrayElement {
  enum class Kind { value, null, array };

  Kind kind;
  /// A value without its quotes and escapes, or an inner array as it was written.
  std::string text;
};

/// Whether `text` opens with a brace.
[[nodiscard]] bool is_array_literal(std::string_view text);
/// The elements of `{1,NULL,"a b"}`.
[[nodiscard]] Outcome<std::vector<ArrayElement>> split_array(std::string_view text);

[[nodiscard]] Outcome<bool> parse_boolean(std::string_view text);
/// Takes the hex and the escape format.
[[nodiscard]] Outcome<std::string> parse_bytea(std::string_view text);

/// A date, a time or both as DuckDB reads them, which is without eras, zones after minutes, and
/// POSIX's offsets. Absent if the text needs no change.
[[nodiscard]] Outcome<std::optional<std::string>> respell_moment(std::string_view text);

/// An interval in PostgreSQL's, SQL's or ISO 8601's form as months, days and microseconds. Absent
/// if it has none of these forms.
[[nodiscard]] std::optional<std::string> respell_interval(std::string_view text);

}  // namespace weir::sql
