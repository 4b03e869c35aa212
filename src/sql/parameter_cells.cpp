#include "sql/parameter_cells.hpp"

#include <charconv>

#include "dialect/conversion.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/query.hpp"
#include "rows/vectors.hpp"

namespace weir::sql {
namespace {

/// As many as an int64_t holds. Few widths mean few plans.
constexpr int narrow_decimal_digits = 18;

template <typename Integer>
std::optional<rows::Datum> read_plain_integer(const std::string& text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return rows::Datum(int64_t{value});
}

/// The usual arguments of a read by key, without DuckDB's values.
std::optional<rows::Datum> to_plain_datum(Type type, const Argument& argument) {
  if (const auto* integer = std::get_if<int64_t>(&argument)) return rows::Datum(*integer);
  const auto* literal = std::get_if<Literal>(&argument);
  if (literal == nullptr) return std::nullopt;
  if (type == Type::int4) return read_plain_integer<int32_t>(literal->text);
  if (type == Type::int8) return read_plain_integer<int64_t>(literal->text);
  if (type != Type::text && type != Type::varchar) return std::nullopt;
  or_raise(check_utf8(literal->text));
  return rows::Datum(std::string_view(literal->text));
}

}  // namespace

ParameterCells::ParameterCells(std::span<const Type> types)
    : client_types_(types.begin(), types.end()), cells_(types.size()) {
  for (const Type type : types) {
    cell_types_.push_back(type == Type::numeric
                              ? duckdb::LogicalType::DECIMAL(narrow_decimal_digits, 0)
                              : sample_value(type).type());
  }
}

void ParameterCells::assign(duckdb::ClientContext& context, std::span<const Argument> arguments) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Argument& argument = arguments[index];
    const Type type = client_types_[index];
    const auto* literal = std::get_if<Literal>(&argument);
    if (std::holds_alternative<std::monostate>(argument)) {
      cells_[index] = {};
    } else if (type == Type::numeric && literal != nullptr) {
      assign_numeric(index, literal->text);
    } else if (std::optional<rows::Datum> plain = to_plain_datum(type, argument)) {
      cells_[index] = *std::move(plain);
    } else {
      const duckdb::Value value = to_value(context, type, argument);
      cell_types_[index] = value.type();
      cells_[index] = rows::to_datum(value);
    }
  }
}

void ParameterCells::assign_numeric(size_t index, const std::string& text) {
  const Decimal number = or_raise(parse_decimal(text));
  const bool is_narrow = number.digits() <= narrow_decimal_digits;
  const int digits = is_narrow ? narrow_decimal_digits : max_decimal_digits;
  cells_[index] =
      is_narrow ? rows::Datum(static_cast<int64_t>(number.units)) : rows::Datum(number.units);
  duckdb::LogicalType& type = cell_types_[index];
  if (duckdb::DecimalType::GetWidth(type) != digits ||
      duckdb::DecimalType::GetScale(type) != number.scale) {
    type = duckdb::LogicalType::DECIMAL(digits, number.scale);
  }
}

std::optional<row_plans::Variable> ParameterCells::parameter(size_t index) {
  if (index >= cells_.size()) return std::nullopt;
  return row_plans::Variable{{{}, rows::Type::of(cell_types_[index])}, &cells_[index]};
}

}  // namespace weir::sql
