#pragma once

#include <duckdb/parser/expression/list.hpp>
#include <optional>
#include <string_view>

#include "dialect/lexer.hpp"
#include "dialect/tree_walker.hpp"

/// Reads and builds nodes of DuckDB's parse tree.
namespace weir::sql {

/// Null unless `expression` is a `Node`.
template <typename Node>
Node* as(duckdb::ParsedExpression& expression) {
  return expression.GetExpressionClass() == Node::TYPE ? &expression.Cast<Node>() : nullptr;
}

/// Null if the parser itself chose the type.
inline duckdb::TypeExpression* written_type(const duckdb::CastExpression& cast) {
  if (!cast.cast_type.IsUnbound()) return nullptr;
  return as<duckdb::TypeExpression>(*duckdb::UnboundType::GetTypeExpression(cast.cast_type));
}

/// The tokens that `expression` was parsed from, starting at its operator or name. They tell apart
/// forms for which DuckDB's parser makes the same node.
inline Lexer tokens_at(const duckdb::ParsedExpression& expression, std::string_view source) {
  const duckdb::optional_idx location = expression.GetQueryLocation();
  return Lexer(location.IsValid() ? source.substr(std::min(location.GetIndex(), source.size()))
                                  : std::string_view());
}

/// The type of a list's elements, or `type` itself if it is no list.
inline const duckdb::TypeExpression& element_type(const duckdb::TypeExpression& type) {
  if (type.GetTypeName() != "list" || type.GetChildren().size() != 1) return type;
  const auto* element = as<duckdb::TypeExpression>(*type.GetChildren()[0]);
  return element != nullptr ? *element : type;
}
void element_type(duckdb::TypeExpression&&) = delete;

inline bool is_varchar(const duckdb::TypeExpression& type, std::string_view source) {
  Lexer tokens = tokens_at(type, source);
  return type.GetTypeName() == "VARCHAR" &&
         (tokens.next().is("varchar") || tokens.next().is("varying"));
}

/// The 10 of `varchar(10)`.
inline std::optional<int32_t> declared_length(const duckdb::TypeExpression& type) {
  if (type.GetChildren().empty()) return std::nullopt;
  const auto* length = as<duckdb::ConstantExpression>(*type.GetChildren()[0]);
  if (length == nullptr) return std::nullopt;
  return std::clamp(length->value.GetValue<int32_t>(), 0, INT32_MAX / 2);
}

/// Empty unless that argument is written as a string.
inline std::string text_at(duckdb::FunctionExpression& function, size_t place) {
  if (function.children.size() <= place) return {};
  const auto* constant = as<duckdb::ConstantExpression>(*function.children[place]);
  return constant != nullptr && constant->value.type() == duckdb::LogicalType::VARCHAR
             ? duckdb::StringValue::Get(constant->value)
             : std::string();
}

inline ExpressionSlot cast_to(const duckdb::LogicalType& type, ExpressionSlot operand) {
  return duckdb::make_uniq<duckdb::CastExpression>(type, std::move(operand));
}

template <typename... Arguments>
ExpressionSlot call(const std::string& function, Arguments... arguments) {
  duckdb::vector<ExpressionSlot> children;
  (children.push_back(std::move(arguments)), ...);
  return duckdb::make_uniq<duckdb::FunctionExpression>(function, std::move(children));
}

inline ExpressionSlot text_constant(std::string_view text) {
  return duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value(std::string(text)));
}

/// The replacement keeps the name and the place of the original.
inline void replace(ExpressionSlot& slot, ExpressionSlot replacement) {
  replacement->SetAlias(slot->GetAlias());
  replacement->SetQueryLocation(slot->GetQueryLocation());
  slot = std::move(replacement);
}

}  // namespace weir::sql
