#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "dialect/conversion.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/jsonb.hpp"
#include "dialect/text_input.hpp"
#include "rows/column_casts.hpp"
#include "rows/nodes.hpp"
#include "rows/numbers.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using sql::Condition;

/// Of a value that is not NULL. Empty if it changes nothing.
using Conversion = std::function<Datum(const Datum&)>;

class Converted final : public Expression {
 public:
  Converted(Input input, Conversion convert)
      : input_(std::move(input)), convert_(std::move(convert)) {}

  const Datum& evaluate() override {
    const Datum& value = input_.get();
    return value.is_null() ? value : result_ = convert_(value);
  }

 private:
  Input input_;
  Conversion convert_;
  Datum result_;
};

Conversion chain(Conversion first, Conversion second) {
  if (!first || !second) return first ? first : second;
  return [=](const Datum& value) { return second(first(value)); };
}

/// The 20 of `character varying(20)`.
std::optional<int> size_in(const Type& type) {
  const size_t start = type.name.find('(') + 1;
  int size = 0;
  const std::string digits = type.name.substr(start, type.name.find(')') - start);
  return absl::SimpleAtoi(digits, &size) ? std::optional(size) : std::nullopt;
}

Type element_of(const Type& list) {
  return {duckdb::ListType::GetChildType(list.logical), list.name.substr(0, list.name.size() - 2)};
}

bool is_text(const LogicalType& type) {
  return type.id() == LogicalTypeId::VARCHAR && !type.IsJSONType();
}

/// The spaces that pad a `character(n)` mean nothing in PostgreSQL, so they are not kept.
Conversion fit_text(const Type& to) {
  const bool is_padded = to.name.starts_with("character(") || to.name == "bpchar";
  const size_t limit = size_in(to).value_or(INT_MAX);
  if (!is_padded && limit == INT_MAX) return {};
  return [=, name = to.name](const Datum& value) {
    const std::string_view text = value.bytes();
    if (!is_padded && text.size() <= limit) return value;
    const std::string_view trimmed = text.substr(0, text.find_last_not_of(' ') + 1);
    const size_t length = sql::count_characters(trimmed);
    if (length > limit) {
      sql::raise(
          sql::refuse(Condition::string_data_right_truncation, "value too long for type {}", name));
    }
    return Datum(is_padded ? trimmed : text.substr(0, trimmed.size() + limit - length));
  };
}

Conversion round_seconds(const Type& to) {
  const std::optional<int> places = to.logical.IsTemporal() ? size_in(to) : std::nullopt;
  if (!places) return {};
  // PostgreSQL rounds halves away from the start of 2000.
  const int64_t origin = to.logical.id() == LogicalTypeId::TIME ? 0 : 946'684'800'000'000;
  return [origin, unit = sql::power_of_ten(6 - *places)](const Datum& value) {
    if (std::abs(value.integer()) > sql::infinite<int64_t> - unit) return value;
    const sql::Int128 steps = *sql::divide_rounded(sql::Int128{value.integer()} - origin, unit, 0);
    return Datum(static_cast<int64_t>(origin + steps * unit));
  };
}

[[noreturn]] void refuse_overflow(const Type& to) {
  if (to.logical.IsIntegral()) {
    sql::raise(sql::refuse(Condition::numeric_value_out_of_range, "{} out of range", to.name));
  }
  const int digits = duckdb::DecimalType::GetWidth(to.logical);
  const int scale = duckdb::DecimalType::GetScale(to.logical);
  sql::raise(sql::Failure{
      .condition = Condition::numeric_value_out_of_range,
      .message = "numeric field overflow",
      .detail = fmt::format(
          "A field with precision {}, scale {} must round to an absolute value less than {}.",
          digits, scale, digits == scale ? "1" : fmt::format("10^{}", digits - scale))});
}

Datum fit_number(sql::Decimal number, const Rescaling& rescaling, const Type& to, bool is_bare) {
  if (is_bare && rescaling.rounds(number.units)) {
    sql::raise(sql::refuse(Condition::numeric_value_out_of_range,
                           "{} has over {} decimal places; round it, or give the numeric a scale",
                           number.trimmed().text(), sql::bare_numeric_scale));
  }
  Datum result;
  if (!rescaling.store(number.units, result)) refuse_overflow(to);
  return result;
}

/// Chooses the conversions of one assignment.
class Assigner {
 public:
  Assigner(duckdb::ClientContext& context, Assignment kind) : context_(context), kind_(kind) {}

  /// Absent if there is none.
  std::optional<Conversion> between(const Type& from, const Type& to) {
    const LogicalType& source = from.logical;
    const LogicalType& target = to.logical;
    if (source.id() == LogicalTypeId::SQLNULL) return Conversion();
    // An expression can have more digits than its type declares, so a numeric is always checked.
    if (from == to && target.id() != LogicalTypeId::DECIMAL && !target.IsJSONType()) {
      return Conversion();
    }
    if (is_text(target)) return chain(as_text(from), fit_text(to));
    if (target.IsJSONType() && (source.IsJSONType() || source.IsNested())) return as_json(from, to);
    if (source.IsNumeric() && target.IsNumeric()) return as_number(from, to);
    if (source.id() == LogicalTypeId::LIST && target.id() == LogicalTypeId::LIST) {
      const auto convert = between(element_of(from), element_of(to));
      if (!convert) return std::nullopt;
      return each_element(*convert, to);
    }
    if (are_related(source, target)) return chain(cast(from, to), round_seconds(to));
    if (kind_ == Assignment::variable) return by_text(from, to);
    return std::nullopt;
  }

  Conversion by_text(const Type& from, const Type& to) { return chain(printed(from), read(to)); }

 private:
  static bool are_related(const LogicalType& from, const LogicalType& to) {
    using enum LogicalTypeId;
    const auto is_time = [](const LogicalType& type) {
      return type.id() == TIME || type.id() == TIME_TZ || type.id() == TIME_NS;
    };
    if (from.id() == INTERVAL || to.id() == INTERVAL) return false;
    if (to.IsNested()) return from.IsNested() || from.IsJSONType();
    if (!from.IsTemporal() || !to.IsTemporal()) return false;
    return is_time(to) ? from.id() != DATE : !is_time(from);
  }

  [[nodiscard]] Conversion printed(const Type& from) const {
    if (from.logical.id() == LogicalTypeId::VARCHAR) return {};
    return [&context = context_, from](const Datum& value) {
      return Datum(to_text(context, value, from));
    };
  }

  [[nodiscard]] Conversion as_text(const Type& from) const {
    if (from.logical.id() != LogicalTypeId::BOOLEAN) return printed(from);
    return [](const Datum& value) { return Datum(value.is_true() ? "true" : "false"); };
  }

  [[nodiscard]] Conversion as_json(const Type& from, const Type& to) const {
    if (from.logical.IsNested()) {
      const Conversion spelt = cast(from, Type::of(LogicalType::JSON()));
      return chain(spelt, as_json(Type::of(LogicalType::JSON()), to));
    }
    // DuckDB can mix json with jsonb, as in a CASE, so the type of the source proves nothing.
    if (sql::is_jsonb(to.logical))
      return [](const Datum& value) { return Datum(sql::normalise_json(value.bytes())); };
    if (kind_ != Assignment::column) return {};
    // DuckDB takes `[1,]` and `NaN` for JSON, and the table's readers would not.
    return [](const Datum& value) {
      std::ignore = sql::JsonTree::parse(value.bytes());
      return value;
    };
  }

  [[nodiscard]] Conversion as_number(const Type& from, const Type& to) const {
    const auto source = ExactType::of(from.logical);
    const auto target = ExactType::of(to.logical);
    if (source && target) {
      if (to.logical.IsIntegral() && Rescaling::is_needless(*source, *target)) return {};
      return [scale = source->scale, rescaling = Rescaling(source->scale, *target), to,
              is_bare = to.name == "numeric"](const Datum& value) {
        return fit_number({units_of(value), scale}, rescaling, to, is_bare);
      };
    }
    if (from.logical.IsFloating() && target) return from_float(from, to, *target);
    if (source && !source->is_wide && source->scale == 0 && to.logical == LogicalType::DOUBLE) {
      return [](const Datum& value) { return Datum(static_cast<double>(value.integer())); };
    }
    return cast(from, to);
  }

  static Conversion from_float(const Type& from, const Type& to, const ExactType& target) {
    if (to.logical.IsIntegral()) {
      return [=](const Datum& value) {
        const double whole = std::nearbyint(value.real());
        Datum result;
        if (std::abs(whole) < 0x1p127 && target.store(static_cast<sql::Int128>(whole), result)) {
          return result;
        }
        refuse_overflow(to);
      };
    }
    return [=, is_single = from.logical.id() == LogicalTypeId::FLOAT,
            is_bare = to.name == "numeric"](const Datum& value) {
      // So small a value rounds to zero at any scale, and may have too many places to be read.
      const bool vanishes = !is_bare && std::abs(value.real()) * std::pow(10, target.scale) < 0.1;
      sql::Decimal number = vanishes    ? sql::Decimal()
                            : is_single ? sql::or_raise(sql::to_decimal(float(value.real())))
                                        : sql::or_raise(sql::to_decimal(value.real()));
      if (is_bare) number = sql::shorten_float(number);
      return fit_number(number, Rescaling(number.scale, target), to, is_bare);
    };
  }

  /// As the type's input function does.
  Conversion read(const Type& to) {
    const Type text = Type::of(LogicalType::VARCHAR);
    if (is_text(to.logical)) return fit_text(to);
    if (sql::is_jsonb(to.logical)) return as_json(text, to);
    if (to.logical.IsJSONType()) return chain(cast(text, to), as_json(text, to));
    if (to.logical.id() == LogicalTypeId::DECIMAL) {
      return [to, target = *ExactType::of(to.logical)](const Datum& value) {
        const sql::Decimal number = sql::or_raise(sql::parse_decimal(value.bytes()));
        return fit_number(number, Rescaling(number.scale, target), to, to.name == "numeric");
      };
    }
    if (to.logical.id() == LogicalTypeId::LIST) return read_array(to);
    return chain(cast(text, to), round_seconds(to));
  }

  /// Takes PostgreSQL's braces, or brackets as a stream's columns do.
  Conversion read_array(const Type& to) {
    const Type element = element_of(to);
    const Conversion read_each = each_element(read(element), to);
    const Type text = Type::of(LogicalType::VARCHAR);
    const Conversion read_brackets =
        element.logical.IsNested()
            ? chain(cast(text, to), *between(Type::of(to.logical), to))
            : chain(cast(text, Type::of(LogicalType::LIST(text.logical))), read_each);
    return [=, has_inner_arrays = element.logical.id() == LogicalTypeId::LIST](const Datum& value) {
      if (!sql::is_array_literal(value.bytes())) return read_brackets(value);
      duckdb::vector<duckdb::Value> texts;
      for (const auto& [kind, written] : sql::or_raise(sql::split_array(value.bytes()))) {
        using enum sql::ArrayElement::Kind;
        if (kind == array && !has_inner_arrays) sql::raise(sql::refuse_dimensions());
        texts.push_back(kind == null ? duckdb::Value(text.logical) : duckdb::Value(written));
      }
      return read_each(Datum::box(duckdb::Value::LIST(text.logical, std::move(texts))));
    };
  }

  static Conversion each_element(Conversion convert, const Type& to) {
    return [convert, type = element_of(to).logical](const Datum& list) {
      duckdb::vector<duckdb::Value> elements;
      for (const duckdb::Value& element : sql::children_of(list.boxed())) {
        const Datum value = to_datum(element);
        elements.push_back(to_value(convert && !value.is_null() ? convert(value) : value, type));
      }
      return Datum::box(duckdb::Value::LIST(type, std::move(elements)));
    };
  }

  /// As a write to a stream does.
  [[nodiscard]] Conversion cast(const Type& from, const Type& to) const {
    if (from.logical == to.logical) return {};
    if (from.logical.id() == LogicalTypeId::TIMESTAMP_TZ &&
        to.logical.id() == LogicalTypeId::TIME) {
      const Type clock = Type::of(LogicalType::TIMESTAMP);
      return chain(cast(from, clock), cast(clock, to));
    }
    return [&context = context_, from, to](const Datum& value) {
      duckdb::Vector source(from.logical, 1);
      write(value, source, 0);
      auto result = convert_for(context, {.type = to.logical}, source, 1);
      if (result) {
        result->Flatten(1);
        return rows::read(*result, 0);
      }
      sql::Failure& failure = result.error().failure;
      if (is_text(from.logical) && !to.logical.IsNested() &&
          failure.condition == Condition::invalid_text_representation) {
        failure.message =
            fmt::format(R"(invalid input syntax for type {}: "{:.200}")", to.name, value.bytes());
      }
      sql::raise(failure);
    };
  }

  duckdb::ClientContext& context_;
  Assignment kind_;
};

}  // namespace

ExpressionPointer assign(duckdb::ClientContext& context, ExpressionPointer value, const Type& from,
                         const Type& to, Assignment kind, bool is_literal) {
  Assigner assigner(context, kind);
  std::optional<Conversion> convert = assigner.between(from, to);
  if (!convert && is_literal) convert = assigner.by_text(from, to);
  if (!convert) {
    sql::raise(
        sql::Failure{.condition = Condition::datatype_mismatch,
                     .message = fmt::format("the target is of type {} but expression is of type {}",
                                            to.name, from.name),
                     .hint = "You will need to rewrite or cast the expression."});
  }
  if (!*convert) return value;
  Input input(std::move(value));
  const bool is_constant = input.is_constant();
  auto node = std::make_unique<Converted>(std::move(input), *std::move(convert));
  return is_constant ? fold(std::move(node)) : std::move(node);
}

}  // namespace weir::rows
