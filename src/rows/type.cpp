#include "rows/type.hpp"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "dialect/conversion.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/jsonb.hpp"
#include "dialect/token_reader.hpp"

namespace weir::rows {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

struct TypeName {
  LogicalTypeId id;
  std::string_view name;
};

/// The scalar types that can be stored, but for those that are told by more than their id.
// clang-format off
constexpr TypeName type_names[] = {
    {LogicalTypeId::BOOLEAN, "boolean"}, {LogicalTypeId::TINYINT, "tinyint"},
    {LogicalTypeId::SMALLINT, "smallint"}, {LogicalTypeId::INTEGER, "integer"},
    {LogicalTypeId::BIGINT, "bigint"}, {LogicalTypeId::HUGEINT, "hugeint"},
    {LogicalTypeId::UTINYINT, "utinyint"}, {LogicalTypeId::USMALLINT, "usmallint"},
    {LogicalTypeId::UINTEGER, "uinteger"}, {LogicalTypeId::UBIGINT, "ubigint"},
    {LogicalTypeId::UHUGEINT, "uhugeint"}, {LogicalTypeId::FLOAT, "real"},
    {LogicalTypeId::DOUBLE, "double precision"}, {LogicalTypeId::VARCHAR, "text"},
    {LogicalTypeId::BLOB, "bytea"}, {LogicalTypeId::UUID, "uuid"}, {LogicalTypeId::DATE, "date"},
    {LogicalTypeId::TIME, "time without time zone"},
    {LogicalTypeId::TIME_TZ, "time with time zone"}, {LogicalTypeId::TIME_NS, "time_ns"},
    {LogicalTypeId::TIMESTAMP, "timestamp without time zone"},
    {LogicalTypeId::TIMESTAMP_TZ, "timestamp with time zone"},
    {LogicalTypeId::TIMESTAMP_SEC, "timestamp_s"}, {LogicalTypeId::TIMESTAMP_MS, "timestamp_ms"},
    {LogicalTypeId::TIMESTAMP_NS, "timestamp_ns"}, {LogicalTypeId::INTERVAL, "interval"},
};
// clang-format on

constexpr size_t max_type_depth = 64;
constexpr int max_text_length = 10'485'760;
constexpr int max_second_places = 6;

/// Assignment enforces no limit within a struct or a map, so a numeric there is never bare.
std::string name_of(const LogicalType& type, bool is_field) {
  switch (type.id()) {
    case LogicalTypeId::DECIMAL:
      if (sql::is_bare_numeric(type) && !is_field) return "numeric";
      return fmt::format("numeric({},{})", duckdb::DecimalType::GetWidth(type),
                         duckdb::DecimalType::GetScale(type));
    case LogicalTypeId::LIST:
      return name_of(duckdb::ListType::GetChildType(type), is_field) + "[]";
    case LogicalTypeId::ARRAY:
      return name_of(duckdb::ArrayType::GetChildType(type), is_field) + "[]";
    case LogicalTypeId::MAP:
      return fmt::format("map({}, {})", name_of(duckdb::MapType::KeyType(type), true),
                         name_of(duckdb::MapType::ValueType(type), true));
    case LogicalTypeId::STRUCT: {
      std::string fields;
      for (const auto& [name, child] : duckdb::StructType::GetChildTypes(type)) {
        fields +=
            (fields.empty() ? "" : ", ") + sql::quoted(name, '"') + " " + name_of(child, true);
      }
      return "struct(" + fields + ")";
    }
    case LogicalTypeId::SQLNULL:
      return "text";
    default:
      if (type.IsJSONType()) return sql::is_jsonb(type) && !is_field ? "jsonb" : "json";
      if (type.HasAlias() && type.id() == LogicalTypeId::BIGINT) return "oid";
      const auto* known = std::ranges::find(type_names, type.id(), &TypeName::id);
      return known != std::end(type_names) ? std::string(known->name) : type.ToString();
  }
}

/// Raises its failures.
class TypeParser {
 public:
  explicit TypeParser(std::string_view text) : tokens_(text) {}

  Type parse_whole() {
    Type type = parse();
    if (tokens_.token().kind != sql::Token::Kind::end) sql::raise(tokens_.unexpected_token());
    return type;
  }

 private:
  Type parse() {
    const size_t outer_depth = depth_;
    descend();
    Type type = parse_element();
    while (tokens_.token().is("[") || tokens_.token().is("array")) {
      descend();
      tokens_.accept("array");
      // As in PostgreSQL, a size means nothing.
      if (tokens_.accept("[") && !tokens_.accept("]")) {
        parse_number();
        expect("]");
      }
      type = {LogicalType::LIST(type.logical), type.name + "[]"};
    }
    depth_ = outer_depth;
    return type;
  }

  Type parse_element() {
    tokens_.accept("pg_catalog.");
    if (tokens_.accept("double precision")) return Type::of(LogicalType::DOUBLE);
    if (tokens_.token().kind > sql::Token::Kind::quoted_name)
      sql::raise(tokens_.unexpected_token());
    const std::string word = tokens_.advance().value();
    if (word == "json") return Type::of(LogicalType::JSON());
    if (word == "jsonb") return Type::of(sql::jsonb_type());
    if (word == "oid") return Type::of(sql::oid_type());
    if (word == "name") return Type::of(LogicalType::VARCHAR);
    if (word == "varchar" || word == "character" || word == "char" || word == "bpchar") {
      return parse_text(word);
    }
    if (word == "float") {
      constexpr int real_bits = 24;
      const int bits = parse_size(word, 1, 53).value_or(53);
      return Type::of(bits <= real_bits ? LogicalType::FLOAT : LogicalType::DOUBLE);
    }
    switch (const LogicalTypeId id = duckdb::TransformStringToLogicalTypeId(word)) {
      using enum LogicalTypeId;
      case DECIMAL:
        return parse_numeric();
      case STRUCT:
      case MAP:
        return parse_nested(id);
      case TIME:
      case TIME_TZ:
      case TIMESTAMP:
      case TIMESTAMP_TZ:
        return parse_moment(id);
      case UNBOUND:
        sql::raise(sql::refuse(sql::Condition::undefined_object, R"(type "{:.100}" does not exist)",
                               word));
      default:
        if (std::ranges::contains(type_names, id, &TypeName::id)) return Type::of(id);
        refuse_unsupported(fmt::format("a column or a variable of type {}", word));
    }
  }

  Type parse_text(const std::string& word) {
    const bool varies = word == "varchar" || tokens_.accept("varying");
    const std::string name = varies ? "character varying" : "character";
    const std::optional<int> length = parse_size(name, 1, max_text_length);
    if (!length && (varies || word == "bpchar"))
      return {LogicalType::VARCHAR, varies ? name : word};
    return {LogicalType::VARCHAR, fmt::format("{}({})", name, length.value_or(1))};
  }

  Type parse_numeric() {
    if (!tokens_.accept("(")) return Type::of(sql::bare_numeric_type());
    const int digits = parse_number();
    const int scale = tokens_.accept(",") ? parse_number() : 0;
    expect(")");
    check_size("numeric", digits, 1, 1000);
    if (digits > sql::max_decimal_digits || scale > digits) {
      refuse_unsupported(fmt::format("a numeric of over {} digits, or of more places than digits",
                                     sql::max_decimal_digits));
    }
    const LogicalType type = LogicalType::DECIMAL(digits, scale);
    return {type, name_of(type, true)};
  }

  Type parse_moment(LogicalTypeId id) {
    using enum LogicalTypeId;
    const std::optional<int> places = parse_size("a time", 0, INT_MAX);
    if (!tokens_.accept("without time zone") && tokens_.accept("with time zone")) {
      id = id == TIME || id == TIME_TZ ? TIME_TZ : TIMESTAMP_TZ;
    }
    Type type = Type::of(id);
    if (places && *places < max_second_places) {
      if (id == TIME_TZ) refuse_unsupported("a precision for time with time zone");
      type.name.insert(type.name.find(' '), fmt::format("({})", *places));
    }
    return type;
  }

  Type parse_nested(LogicalTypeId id) {
    expect("(");
    duckdb::child_list_t<LogicalType> children;
    duckdb::case_insensitive_set_t names;
    do {
      const sql::Token name = id == LogicalTypeId::STRUCT ? tokens_.advance() : sql::Token();
      const std::string field(name.kind == sql::Token::Kind::word ? name.text : name.value());
      if (!field.empty() && !names.insert(field).second) {
        sql::raise(sql::refuse(sql::Condition::duplicate_column,
                               R"(field "{:.100}" specified more than once)", field));
      }
      const Type child = parse();
      if (child.name != name_of(child.logical, true) &&
          !child.name.starts_with("character varying")) {
        refuse_unsupported(fmt::format("{} within a struct or a map", child.name));
      }
      if (child.name.starts_with("character varying(")) {
        refuse_unsupported("a length within a struct or a map");
      }
      children.emplace_back(field, child.logical);
    } while (tokens_.accept(","));
    if (id == LogicalTypeId::MAP && children.size() != 2) sql::raise(tokens_.unexpected_token());
    expect(")");
    return Type::of(id == LogicalTypeId::MAP
                        ? LogicalType::MAP(children[0].second, children[1].second)
                        : LogicalType::STRUCT(children));
  }

  std::optional<int> parse_size(std::string_view type, int least, int greatest) {
    if (!tokens_.accept("(")) return std::nullopt;
    const int size = parse_number();
    expect(")");
    check_size(type, size, least, greatest);
    return size;
  }

  int parse_number() {
    int number = 0;
    if (!absl::SimpleAtoi(tokens_.token().text, &number)) sql::raise(tokens_.unexpected_token());
    tokens_.advance();
    return number;
  }

  void expect(std::string_view symbol) {
    if (!tokens_.accept(symbol)) sql::raise(tokens_.unexpected_token());
  }

  void descend() {
    if (++depth_ <= max_type_depth) return;
    sql::raise(sql::refuse(sql::Condition::statement_too_complex,
                           "a type can be nested at most {} deep", max_type_depth));
  }

  static void check_size(std::string_view type, int size, int least, int greatest) {
    if (size >= least && size <= greatest) return;
    sql::raise(sql::refuse(sql::Condition::invalid_parameter_value,
                           "the size of {} must be between {} and {}", type, least, greatest));
  }

  [[noreturn]] static void refuse_unsupported(std::string_view what) {
    sql::raise(sql::refuse(sql::Condition::feature_not_supported, "{} is not supported", what));
  }

  sql::TokenReader tokens_;
  size_t depth_ = 0;
};

}  // namespace

sql::Outcome<Type> Type::parse(std::string_view text) {
  return sql::catching([&] { return TypeParser(text).parse_whole(); });
}

Type Type::of(const LogicalType& logical) { return {logical, name_of(logical, false)}; }

const Type& boolean_type() {
  static const Type type = Type::of(duckdb::LogicalTypeId::BOOLEAN);
  return type;
}

}  // namespace weir::rows
