#include "sql/declared_columns.hpp"

#include <fmt/format.h>

#include "dialect/lexer.hpp"
#include "sql_streams/system_columns.hpp"

namespace weir::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

constexpr size_t max_column_name_bytes = 1024;

std::vector<schema::Column> own_columns(const schema::Definition& definition, bool is_feed) {
  const auto columns = definition.columns();
  const auto after = std::ranges::find(columns, "after", &schema::Column::key);
  if (!is_feed || after == columns.end() || after->type.id() != LogicalTypeId::STRUCT) {
    return {columns.begin(), columns.end()};
  }
  std::vector<schema::Column> fields;
  for (const auto& [name, type] : duckdb::StructType::GetChildTypes(after->type)) {
    fields.push_back({name, type});
  }
  return fields;
}

/// Whether every value of one type is exactly a value of the other.
bool widens(const LogicalType& from, const LogicalType& to) {
  if (from == to) return true;
  if (from.id() == LogicalTypeId::LIST && to.id() == from.id()) {
    return widens(duckdb::ListType::GetChildType(from), duckdb::ListType::GetChildType(to));
  }
  if (from.id() == LogicalTypeId::MAP && to.id() == from.id()) {
    return duckdb::MapType::KeyType(from) == duckdb::MapType::KeyType(to) &&
           widens(duckdb::MapType::ValueType(from), duckdb::MapType::ValueType(to));
  }
  if (from.id() == LogicalTypeId::STRUCT && to.id() == from.id()) {
    return std::ranges::all_of(duckdb::StructType::GetChildTypes(from), [&](const auto& was) {
      return std::ranges::any_of(duckdb::StructType::GetChildTypes(to), [&](const auto& is) {
        return was.first == is.first && widens(was.second, is.second);
      });
    });
  }
  if (from.IsIntegral() && (to.IsIntegral() || to == LogicalType::DOUBLE)) {
    const size_t from_bytes = duckdb::GetTypeIdSize(from.InternalType());
    return from_bytes < duckdb::GetTypeIdSize(to.InternalType()) &&
           (from.IsUnsigned() || !to.IsUnsigned());
  }
  if (to.id() == LogicalTypeId::DECIMAL && (from.IsIntegral() || from.id() == to.id())) {
    uint8_t digits = 0;
    uint8_t scale = 0;
    from.GetDecimalProperties(digits, scale);
    const int new_scale = duckdb::DecimalType::GetScale(to);
    return scale <= new_scale && digits - scale <= duckdb::DecimalType::GetWidth(to) - new_scale;
  }
  return from == LogicalType::FLOAT && to == LogicalType::DOUBLE;
}

enum class Constancy { constant, varying, refused };

constexpr std::string_view constructors[] = {"cast", "list_value", "map", "row", "struct_pack"};

/// Any call but a constructor's counts as varying.
Constancy constancy_of(std::string_view expression) {
  Constancy constancy = Constancy::constant;
  Lexer lexer(expression);
  Token before;
  bool is_in_type = false;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.is("select") || token.is("from") || token.is("values") || token.is("table") ||
        token.is("$") || token.is("?")) {
      return Constancy::refused;
    }
    const std::string word = token.kind == Token::Kind::word ? to_lower(token.text) : "";
    const bool calls = token.is("(") && before.kind <= Token::Kind::quoted_name && !is_in_type &&
                       !std::ranges::contains(constructors, to_lower(before.text));
    if (calls || word.starts_with("current_") || word.starts_with("local") ||
        word.ends_with("user")) {
      constancy = Constancy::varying;
    }
    is_in_type = before.is(":") || before.is("as");
    before = token;
  }
  return constancy;
}

}  // namespace

Outcome<duckdb::Value> evaluate(Runner& runner, std::string query) {
  // Positions would be those of a text that the user has never seen.
  const auto unplaced = [](Failure failure) {
    failure.position = 0;
    return failure;
  };
  WEIR_LET(parsed, Query::parse(std::move(query)).transform_error(unplaced));
  std::vector<duckdb::Value> row;
  WEIR_TRY(runner.evaluate(parsed, row).transform_error(unplaced));
  if (row.size() != 1) return refuse(Condition::syntax_error, "expected one type or value");
  return std::move(row.front());
}

void DeclaredColumns::resume(const schema::Definition& current, catalog::Settings defaults,
                             bool is_feed) {
  has_records_ = true;
  columns_ = own_columns(current, is_feed);
  defaults_ = std::move(defaults);
  for (const catalog::Setting& one : defaults_) used_names_.insert(to_lower(one.name));
  for (const schema::Column& column : columns_) used_names_.insert(to_lower(column.key));
}

Outcome<void> DeclaredColumns::add(const ColumnDefinition& definition) {
  WEIR_TRY(check_new_name(definition.name));
  WEIR_LET(type, read_type(definition));
  schema::Column column{definition.name, type, definition.is_required, duckdb::Value(type)};
  if (!definition.default_expression.empty()) {
    WEIR_LET(constant, set_default(column, definition.default_expression));
    column.fallback = constant;
  }
  if (has_records_ && column.is_required && column.fallback.IsNull()) {
    return refuse(Condition::not_null_violation,
                  R"(stored records have no column "{}", so NOT NULL needs a constant DEFAULT)",
                  column.key);
  }
  if (has_records_ && !definition.default_expression.empty() && column.fallback.IsNull()) {
    notices_.push_back(fmt::format(R"(column "{}" is NULL in stored records)", column.key));
  }
  columns_.push_back(std::move(column));
  return {};
}

Outcome<void> DeclaredColumns::apply(const ColumnChange& change) {
  using Kind = ColumnChange::Kind;
  const Outcome<schema::Column*> found = find(change.column.name);
  if (change.is_optional && found.has_value() == (change.kind == Kind::add)) {
    notices_.push_back(fmt::format(R"(column "{}" {}, skipping)", change.column.name,
                                   found ? "already exists" : "does not exist"));
    return {};
  }
  if (change.kind == Kind::add) return add(change.column);
  WEIR_LET(column, found);
  const auto is_its = [key = column->key](const catalog::Setting& one) { return one.name == key; };
  if (change.kind == Kind::drop) {
    if (columns_.size() == 1)
      return refuse(Condition::invalid_table_definition, "a stream needs a column");
    std::erase_if(defaults_, is_its);
    defaults_.push_back({column->key, ""});
    columns_.erase(columns_.begin() + (column - columns_.data()));
  } else if (change.kind == Kind::rename) {
    WEIR_TRY(check_new_name(change.new_name));
    for (catalog::Setting& one : defaults_) one.name = is_its(one) ? change.new_name : one.name;
    defaults_.push_back({column->key, ""});
    column->former_keys.push_back(std::exchange(column->key, change.new_name));
  } else if (change.kind == Kind::drop_not_null) {
    column->is_required = false;
  } else if (change.kind == Kind::retype) {
    return retype(*column, change.column);
  } else {
    // The fallback stays, since it is what stored records read as. Without a default of NULL it
    // would also be what INSERT writes.
    std::erase_if(defaults_, is_its);
    const std::string& expression = change.column.default_expression;
    if (expression.empty() && column->fallback.IsNull()) return {};
    WEIR_TRY(set_default(*column, expression.empty() ? "NULL" : expression));
  }
  return {};
}

Outcome<schema::Column*> DeclaredColumns::find(const std::string& name) {
  for (schema::Column& column : columns_) {
    if (equal_ignoring_case(column.key, name)) return &column;
  }
  return refuse(Condition::undefined_column, R"(column "{:.200}" does not exist)", name);
}

std::vector<schema::Column> DeclaredColumns::enveloped() const {
  duckdb::child_list_t<LogicalType> fields;
  for (const schema::Column& column : columns_) fields.emplace_back(column.key, column.type);
  const LogicalType row = LogicalType::STRUCT(std::move(fields));
  return {{"before", row},
          {"after", row},
          {"op", LogicalType::VARCHAR, true},
          {"ts_ms", LogicalType::BIGINT}};
}

Outcome<void> DeclaredColumns::check_new_name(const std::string& name) {
  if (name.empty() || name.size() > max_column_name_bytes) {
    return refuse(Condition::invalid_name, "a column's name must have 1 to {} bytes",
                  max_column_name_bytes);
  }
  if (std::ranges::contains(sql_streams::system_column_names, to_lower(name))) {
    return refuse(Condition::duplicate_column,
                  R"(column name "{}" conflicts with a system column name)", name);
  }
  if (used_names_.insert(to_lower(name)).second) return {};
  if (find(name)) return refuse(Condition::duplicate_column, R"(column "{}" already exists)", name);
  return refuse(
      Condition::duplicate_column,
      R"(the stream once had a column "{}", whose values are still stored; choose another name)",
      name);
}

Outcome<LogicalType> DeclaredColumns::read_type(const ColumnDefinition& definition) {
  // The cast of a constant would give a bare NUMERIC the constant's digits.
  auto value =
      evaluate(runner_, "SELECT CAST(x AS " + definition.type + ") FROM (SELECT NULL::text) t(x)");
  if (!value) {
    value.error().message =
        fmt::format(R"(column "{}": {})", definition.name, value.error().message);
    return std::unexpected(std::move(value).error());
  }
  const LogicalType& type = value->type();
  if (type.id() == LogicalTypeId::VARCHAR && definition.type.contains('(')) {
    notices_.push_back(fmt::format(R"(column "{}" is text of any length)", definition.name));
  }
  const bool is_coarse =
      type.id() == LogicalTypeId::TIMESTAMP_MS || type.id() == LogicalTypeId::TIMESTAMP_SEC;
  if (!is_coarse) return type;
  notices_.push_back(fmt::format(R"(column "{}" keeps microseconds)", definition.name));
  return LogicalType(LogicalType::TIMESTAMP);
}

Outcome<duckdb::Value> DeclaredColumns::set_default(const schema::Column& column,
                                                    const std::string& expression) {
  const Constancy constancy = constancy_of(expression);
  if (constancy == Constancy::refused) {
    return refuse(Condition::feature_not_supported,
                  R"(the DEFAULT of column "{}" cannot have a subquery or a parameter)",
                  column.key);
  }
  WEIR_LET(value, evaluate(runner_,
                           "SELECT CAST((" + expression + ") AS " + column.type.ToString() + ")"));
  if (column.type == LogicalType::DECIMAL(38, 18)) {
    // A bare NUMERIC rounds nothing, which its cast from a column checks.
    WEIR_TRY(evaluate(runner_, "SELECT x::numeric FROM (SELECT (" + expression + ")::text) t(x)"));
  }
  const bool is_constant = constancy == Constancy::constant;
  // Read again, it would follow the time zone of each session.
  const bool is_zoned = is_constant && column.type.ToString().contains("WITH TIME ZONE");
  defaults_.push_back({column.key, is_zoned ? value.ToSQLString() : expression});
  return is_constant ? value.DefaultCastAs(column.type) : duckdb::Value(column.type);
}

Outcome<void> DeclaredColumns::retype(schema::Column& column, const ColumnDefinition& to) {
  WEIR_LET(type, read_type(to));
  if (!widens(column.type, type)) {
    return std::unexpected(Failure{
        .condition = Condition::datatype_mismatch,
        .message = fmt::format(
            R"(column "{}" cannot change from {} to {}, which does not hold every stored value)",
            column.key, column.type.ToString(), type.ToString()),
        .hint = "Add a column of the new type, or cast in a view."});
  }
  column.type = type;
  column.fallback = column.fallback.DefaultCastAs(type);
  return {};
}

}  // namespace weir::sql
