#include "sql/values_list.hpp"

#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "dialect/conversion.hpp"
#include "dialect/duckdb_errors.hpp"
#include "rows/column_casts.hpp"

namespace weir::sql {
namespace {

using duckdb::LogicalType;
using duckdb::Value;
using duckdb::Vector;

/// Converts the cells of one column. As in PostgreSQL, each is cast to the column by itself, and
/// never to a type that the column's cells have in common.
class CellConverter {
 public:
  CellConverter(const ValuesList& list, const TargetColumn& column)
      : list_(list), column_(column), client_type_(client_type(column.type)) {}

  /// The cells lie `stride` apart.
  Outcome<Vector> convert(const Cell* cells, size_t stride, size_t count) {
    Vector texts(LogicalType::VARCHAR, count);
    std::vector<size_t> others;
    for (size_t row = 0; row < count; ++row) {
      const Cell& cell = cells[row * stride];
      if (const std::optional<std::string_view> text = text_of(cell)) {
        duckdb::FlatVector::GetData<duckdb::string_t>(texts)[row] =
            duckdb::StringVector::AddString(texts, text->data(), text->size());
        continue;
      }
      duckdb::FlatVector::SetNull(texts, row, true);
      if (cell.kind != Cell::Kind::null) others.push_back(row);
    }
    if (count == 1 && !others.empty()) return assign(vector_of(*cells), 1);
    WEIR_LET(cast, assign(std::move(texts), count));
    if (others.empty()) return std::move(cast);
    // The elements of a cast's lists can be another vector's, with no room to add to them.
    Vector result(cast.GetType(), count);
    duckdb::VectorOperations::Copy(cast, result, count, 0, 0);
    for (const size_t row : others) {
      WEIR_LET(one, assign(vector_of(cells[row * stride]), 1));
      duckdb::VectorOperations::Copy(one, result, 1, 0, row);
    }
    return result;
  }

 private:
  /// The cell as text, if reading that as the column's type gives what casting the cell would.
  /// Such cells are converted together, which is much faster.
  std::optional<std::string_view> text_of(const Cell& cell) {
    const auto suits = [&](Type type) { return type == Type::text || type == client_type_; };
    if (cell.cast && !suits(*cell.cast)) return std::nullopt;
    const bool takes_numbers = !column_.is_inferred && column_.type.IsNumeric();
    if (cell.kind == Cell::Kind::string) return cell.text;
    if (cell.kind == Cell::Kind::number && takes_numbers &&
        (!column_.type.IsIntegral() || cell.text.find_first_of(".eE") == std::string::npos)) {
      return cell.text;
    }
    if (cell.kind != Cell::Kind::parameter) return std::nullopt;
    const Type type = list_.parameter_types[cell.index];
    const Argument& argument = list_.arguments[cell.index];
    if (const auto* literal = std::get_if<Literal>(&argument); literal != nullptr && suits(type)) {
      or_raise(check_utf8(literal->text));
      return literal->text;
    }
    const bool is_integer = type == Type::int2 || type == Type::int4 || type == Type::int8;
    const auto* integer = std::get_if<int64_t>(&argument);
    if (integer == nullptr || !is_integer || !takes_numbers) return std::nullopt;
    digits_ = std::to_string(*integer);
    return digits_;
  }

  [[nodiscard]] Vector vector_of(const Cell& cell) const {
    duckdb::ClientContext& context = list_.context;
    switch (cell.kind) {
      using enum Cell::Kind;
      case use_default:
        return column_.default_value ? column_.default_value->evaluate(context, 1)
                                     : Vector(column_.fallback.DefaultCastAs(column_.type));
      case string:
        return Vector(to_value(context, cell.cast.value_or(Type::text), Literal{cell.text}));
      case number:
        return Vector(value_of_number(cell.text));
      case boolean:
        return Vector(Value::BOOLEAN(cell.text == "true"));
      case parameter:
        return Vector(value_of_parameter(cell));
      case expression:
        return list_.expressions[cell.index].evaluate(context, 1);
      case subquery:
        return Vector(list_.subqueries[cell.index]);
      case null:
        break;
    }
    return Vector(Value(column_.type));
  }

  [[nodiscard]] Value value_of_number(const std::string& text) const {
    if (!column_.is_inferred) return to_value(list_.context, Type::numeric, Literal{text});
    Value number(rows::json_number(text).value());
    number.Reinterpret(LogicalType::JSON());
    return number;
  }

  [[nodiscard]] Value value_of_parameter(const Cell& cell) const {
    const Type type = list_.parameter_types[cell.index];
    Value value = to_value(list_.context, type, list_.arguments[cell.index]);
    if (!cell.cast || *cell.cast == type) return value;
    if (*cell.cast != Type::numeric) {
      return value.CastAs(list_.context, sample_value(*cell.cast).type());
    }
    return value.IsNull() ? value : to_value(list_.context, *cell.cast, Literal{value.ToString()});
  }

  /// The values of an inferred column can be of any kinds, so all become JSON.
  [[nodiscard]] Outcome<Vector> assign(Vector source, size_t count) const {
    auto converted = rows::convert_for(list_.context, column_.cast_target(), source, count);
    if (!converted) return std::unexpected(std::move(converted.error().failure));
    return column_.is_inferred ? rows::as_json(*converted, count) : *std::move(converted);
  }

  const ValuesList& list_;
  const TargetColumn& column_;
  const Type client_type_;
  std::string digits_;
};

}  // namespace

Outcome<void> ValuesList::fill(duckdb::DataChunk& chunk, size_t first, size_t count) const {
  const size_t width = plan.given().size();
  chunk.data.reserve(plan.columns().size());
  for (size_t index = 0; index < width; ++index) {
    const TargetColumn& column = plan.given()[index];
    auto converted = catching([&] {
      return CellConverter(*this, column).convert(&cells[first * width + index], width, count);
    });
    if (!converted) return std::unexpected(rows::in_column(converted.error(), column.name));
    WEIR_TRY(*converted);
    chunk.data.push_back(**std::move(converted));
  }
  chunk.SetCardinality(count);
  return {};
}

}  // namespace weir::sql
