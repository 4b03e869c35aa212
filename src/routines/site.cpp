#include "routines/site.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dialect/lexer.hpp"
#include "routines/conversion.hpp"
#include "row_plans/compile.hpp"

namespace weir::routines {
namespace {

using duckdb::LogicalTypeId;
using sql::Condition;

[[noreturn]] void refuse_unassigned(Activation& activation, const Variable& record) {
  if (activation.survey != nullptr) activation.survey->lacks_shape = true;
  sql::raise(sql::refuse(Condition::object_not_in_prerequisite_state,
                         R"(record "{}" is not assigned yet)", record.name));
}

size_t lines_before(std::string_view text, size_t position) {
  size_t lines = 0;
  size_t characters = 0;
  for (const char byte : text) {
    if ((byte & 0xc0) != 0x80 && ++characters >= position) break;
    if (byte == '\n') ++lines;
  }
  return lines;
}

rows::Type element_type_of(const rows::Type& array) {
  if (!array.name.ends_with("[]"))
    return rows::Type::of(duckdb::ListType::GetChildType(array.logical));
  return {duckdb::ListType::GetChildType(array.logical),
          array.name.substr(0, array.name.size() - 2)};
}

}  // namespace

void Slot::refuse_null() const {
  sql::raise(sql::refuse(Condition::null_value_not_allowed,
                         R"(null value cannot be assigned to variable "{}" declared NOT NULL)",
                         variable->name));
}

class Site::Binding final : public RoutineScope {
 public:
  explicit Binding(Site& site) : RoutineScope(site.activation()), site_(site) {
    using Written = plpgsql::Body::Conflict;
    const Written written = site.activation().program.body.conflict;
    conflict = written == Written::use_variable ? Conflict::use_variable
               : written == Written::use_column ? Conflict::use_column
                                                : Conflict::error;
  }

  std::optional<row_plans::Variable> variable(std::span<const std::string> name) override {
    const Reference found = find_variable(site_.names(), name);
    if (found.variable == nullptr || found.is_record()) return {};
    if (found.variable->cursor != nullptr) {
      sql::raise(sql::refuse(Condition::feature_not_supported,
                             R"(cursor "{}" cannot be used as a value)", name.back()));
    }
    site_.tells_source |= found.variable->tells_source;
    (found.variable->is_known ? site_.reads_known : site_.reads_unknown) = true;
    const Slot slot = site_.slot_of(found);
    return row_plans::Variable{{name.back(), *slot.type}, slot.cell};
  }

  std::optional<std::vector<row_plans::Variable>> record(
      std::span<const std::string> name) override {
    const Reference found = find_variable(site_.names(), name);
    if (!found.is_record()) return {};
    Variable& whole = *found.variable;
    Activation& owner = site_.activation();
    site_.reads_unknown = true;
    site_.tells_source |= &whole == owner.new_row || &whole == owner.old_row;
    const Shape* shape = site_.shape_of(whole);
    if (shape == nullptr) {
      if (owner.survey != nullptr) refuse_unassigned(owner, whole);
      // As a whole, it is just NULL.
      static const rows::Datum null;
      return std::vector{row_plans::Variable{{"f1", text_type()}, &null}};
    }
    std::vector<row_plans::Variable> fields;
    for (const rows::Field& field : shape->layout->fields) {
      fields.push_back({field, &shape->cells[fields.size()]});
    }
    return fields;
  }

  const rows::Datum* record_is_absent(std::span<const std::string> name) override {
    const Reference found = find_variable(site_.names(), name);
    return found.is_record() ? &found.variable->cell : nullptr;
  }

  std::optional<row_plans::Variable> parameter(size_t index) override {
    const std::string name = fmt::format("${}", index + 1);
    return variable({&name, 1});
  }

 private:
  Site& site_;
};

void Site::rebind(const plpgsql::Sql& sql, const Compile& compile) {
  is_bound_ = false;
  guards_.clear();
  Binding binding(*this);
  const auto footprint = sql::catching([&] { return compile(binding); }, sql.text);
  Survey* survey = activation().survey;
  if (!footprint) {
    if (survey != nullptr && sql.line != 0) {
      survey->line = sql.line + lines_before(sql.text, footprint.error().position);
    }
    sql::raise(footprint.error());
  }
  is_bound_ = true;
  if (survey != nullptr && *footprint != nullptr) survey->footprint.add(**footprint, sql.line);
  // Binding is slow, and a loop can ask for it on each turn.
  if (survey == nullptr) activation().transaction.check_time();
}

Shape* Site::shape_of(Variable& record) {
  if (!record.is_shape_fixed && !std::ranges::contains(guards_, &record, &Guard::record)) {
    guards_.push_back({&record, record.shape});
  }
  return record.shape.get();
}

Slot Site::slot_of(const Reference& reference) {
  Variable& variable = *reference.variable;
  if (variable.cursor != nullptr) {
    sql::raise(sql::refuse(Condition::feature_not_supported, R"(cursor "{}" cannot be assigned)",
                           variable.name));
  }
  if (reference.field.empty()) return {&variable, &variable.cell, &variable.type};
  Shape* shape = shape_of(variable);
  if (shape == nullptr) refuse_unassigned(activation(), variable);
  if (const std::optional<size_t> index = shape->find(reference.field)) {
    return {&variable, &shape->cells[*index], &shape->layout->fields[*index].type};
  }
  // Another branch may be the one that has assigned it.
  if (activation().survey != nullptr &&
      std::ranges::any_of(variable.recent_shapes, [&](const auto& other) {
        return other->find(reference.field).has_value();
      })) {
    refuse_unassigned(activation(), variable);
  }
  sql::raise(sql::refuse(Condition::undefined_column, R"(record "{}" has no field "{}")",
                         variable.name, reference.field));
}

bool Site::convert(row_plans::Formula& formula, const rows::Type& type,
                   rows::Assignment kind) const {
  // A survey also refuses what PostgreSQL would try by way of text, and always fail at.
  const bool is_hopeless = activation().survey != nullptr && !activation().survey->is_guarded &&
                           !formula.is_literal && !may_convert(formula.type, type);
  return routines::convert(activation().runtime.machine, formula, type,
                           is_hopeless ? rows::Assignment::column : kind);
}

void Value::bind() {
  layout_.reset();
  rebind(sql_, [&](row_plans::Scope& scope) {
    std::optional<rows::Type> type;
    if (wanted_ != nullptr) type = *wanted_;
    if (target_.variable != nullptr) {
      slot_ = slot_of(target_);
      if (is_for_element_ && slot_.type->logical.id() != LogicalTypeId::LIST) {
        sql::raise(sql::refuse(Condition::feature_not_supported,
                               "only an array's element can be assigned, and this is of type {}",
                               slot_.type->name));
      }
      type = is_for_element_ ? element_type_of(*slot_.type) : *slot_.type;
    }
    formula_ = row_plans::compile_formula(activation().runtime.machine, sql_.text, scope);
    is_literal_ = formula_.is_literal;
    if (type) convert(formula_, *type, rows::Assignment::variable);
    return &formula_.footprint;
  });
}

std::optional<std::string> Value::text() {
  const rows::Datum& value = get();
  if (value.is_null()) return std::nullopt;
  return rows::to_text(activation().runtime.machine.context(), value, formula_.type);
}

bool Value::check(Survey& survey) {
  return survey.attempt([&] {
    prepare();
    if (is_literal_ && !survey.is_guarded) get();
  });
}

const Layout& Value::layout(bool is_of_element) {
  if (layout_) return layout_;
  const rows::Type type = is_of_element ? element_type_of(formula_.type) : formula_.type;
  layout_ = type.logical.id() == LogicalTypeId::STRUCT
                ? make_layout(fields_of(type))
                : make_layout({{"value", type}}, {formula_.is_literal});
  return layout_;
}

bool Value::is_known() const {
  return reads_known && !reads_unknown && formula_.footprint.accesses.empty() &&
         formula_.footprint.calls.empty() && !sql::to_lower(sql_.text).contains("select");
}

}  // namespace weir::routines
