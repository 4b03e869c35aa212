#pragma once

#include <span>

#include "api/json_input.hpp"
#include "dialect/failure.hpp"
#include "dialect/values.hpp"

namespace weir::api {

/// The body of a request to run SQL.
struct SqlRequest {
  std::string text;
  std::vector<JsonValue> parameters;
  bool quotes_numbers = false;

  [[nodiscard]] static Answer<SqlRequest> parse(ByteView body);

  /// A number or a boolean has the type that it would have as a literal, and an object is JSON.
  /// The statement decides what a string, an array or a null is.
  [[nodiscard]] std::vector<std::optional<sql::Type>> declared_types() const;
  [[nodiscard]] sql::Outcome<std::vector<sql::Argument>> arguments(
      std::span<const sql::Type> types) const;
};

}  // namespace weir::api
