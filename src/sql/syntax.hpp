#pragma once

#include <duckdb/parser/expression/list.hpp>
#include <string_view>

#include "sql/lexer.hpp"
#include "sql/tree_walker.hpp"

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
