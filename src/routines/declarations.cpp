#include <fmt/ranges.h>

#include <ranges>

#include "dialect/lexer.hpp"
#include "routines/cursor.hpp"
#include "row_plans/compile.hpp"

namespace weir::routines {
namespace {

using plpgsql::TypeName;

/// Of a table, a stream or a view.
std::vector<rows::Field> columns_of(const Place& place, std::span<const std::string> name) {
  row_plans::Machine& machine = place.activation.runtime.machine;
  row_plans::Scope scope;
  scope.search_path = &place.activation.routine.search_path;
  const auto relation = sql::catching([&] {
    return row_plans::find_relation(machine, name.size() > 1 ? name[name.size() - 2] : "",
                                    name.back(), scope);
  });
  if (relation)
    return {relation->columns.begin(), relation->columns.begin() + relation->visible_count};
  if (relation.error().condition != sql::Condition::wrong_object_type) sql::raise(relation.error());
  const auto quote = [](const std::string& part) { return sql::quoted(part, '"'); };
  const std::string query =
      fmt::format("SELECT * FROM {}", fmt::join(name | std::views::transform(quote), "."));
  return row_plans::compile_query(machine, query, scope)->columns;
}

rows::Type type_of_field(const Shape& shape, const plpgsql::Name& name) {
  if (const std::optional<size_t> index = shape.find(name.back()))
    return shape.layout->fields[*index].type;
  sql::raise(sql::refuse(sql::Condition::undefined_column,
                         R"(column "{}" of relation "{}" does not exist)", name.back(),
                         name[name.size() - 2]));
}

/// For `%TYPE`, of anything but a whole record.
rows::Type type_named_by(const Place& place, const plpgsql::Name& name) {
  const Reference found = find_variable(place.names, name);
  if (found.variable != nullptr && found.field.empty()) return found.variable->type;
  if (found.variable != nullptr && found.variable->shape)
    return type_of_field(*found.variable->shape, name);
  if (name.size() == 1) {
    sql::raise(
        sql::refuse(sql::Condition::undefined_object, R"(variable "{}" does not exist)", name[0]));
  }
  return type_of_field(
      Shape(make_layout(columns_of(place, std::span(name).first(name.size() - 1)))), name);
}

Variable& declare_typed(Place& place, const std::string& label,
                        const plpgsql::Declaration& syntax) {
  const TypeName& written = syntax.type;
  const auto declare_row = [&](std::vector<rows::Field> fields) -> Variable& {
    Variable& variable = place.declare_record(label, syntax.name);
    variable.fix_shape(std::move(fields));
    return variable;
  };
  if (written.kind == TypeName::Kind::row_type_of)
    return declare_row(columns_of(place, written.name));
  if (written.kind == TypeName::Kind::type_of) {
    if (const Reference found = find_variable(place.names, written.name); found.is_record()) {
      return found.variable->is_shape_fixed ? declare_row(found.variable->shape->layout->fields)
                                            : place.declare_record(label, syntax.name);
    }
    const rows::Type type = type_named_by(place, written.name);
    return place.declare(
        label, syntax.name,
        written.is_array ? sql::or_raise(rows::Type::parse(type.name + "[]")) : type);
  }
  if (written.name == plpgsql::Name{"record"}) return place.declare_record(label, syntax.name);
  const sql::Outcome<rows::Type> type = rows::Type::parse(written.text);
  if (type) return place.declare(label, syntax.name, *type);
  if (!written.name.empty()) {
    auto columns = sql::catching([&] { return columns_of(place, written.name); });
    if (columns) return declare_row(*std::move(columns));
  }
  sql::raise(type.error());
}

class VariableStep final : public Step {
 public:
  /// `place` is from before the declaration.
  VariableStep(const Place& place, Variable& variable, const plpgsql::Declaration& syntax)
      : variable_(variable) {
    variable.is_constant = syntax.is_constant;
    variable.is_not_null = syntax.is_not_null;
    if (!syntax.value) return;
    variable.assignments.emplace_back();
    first_value_.emplace(place, Reference{&variable}, *syntax.value);
  }

  Flow run() override {
    if (first_value_) {
      first_value_->run();
    } else {
      reset();
    }
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    reset();
    if (first_value_) first_value_->check(survey);
    return true;
  }

 private:
  void reset() {
    variable_.clear();
    if (variable_.is_record() && !variable_.is_shape_fixed) variable_.shape.reset();
  }

  Variable& variable_;
  std::optional<Assigner> first_value_;
};

class CursorStep final : public Step {
 public:
  CursorStep(Place& place, const std::string& label, const plpgsql::Declaration& syntax)
      : cursor_(place.activation.new_buffer()) {
    Place within = place;
    for (const plpgsql::Declaration& parameter : syntax.parameters) {
      cursor_.parameters.push_back(&declare_typed(within, syntax.name, parameter));
    }
    if (syntax.value) cursor_.query.emplace(within, plpgsql::Command{*syntax.value});
    Variable& variable = place.declare(label, syntax.name, text_type());
    variable.cursor = &cursor_;
  }

  Flow run() override {
    cursor_.close();
    return Flow::onward;
  }
  bool check(Survey& /*survey*/) override { return true; }

 private:
  Cursor cursor_;
};

}  // namespace

StepPointer declare(Place& place, const std::string& label, const plpgsql::Declaration& syntax) {
  place.activation.line_being_built = syntax.line;
  if (syntax.kind == plpgsql::Declaration::Kind::cursor) {
    return std::make_unique<CursorStep>(place, label, syntax);
  }
  if (syntax.kind == plpgsql::Declaration::Kind::variable) {
    const Place before = place;
    return std::make_unique<VariableStep>(before, declare_typed(place, label, syntax), syntax);
  }
  const Reference original = find_variable(place.names, syntax.original);
  if (original.variable == nullptr || !original.field.empty()) {
    sql::raise(sql::refuse(sql::Condition::undefined_object, R"(variable "{}" does not exist)",
                           dotted(syntax.original)));
  }
  place.add(label, syntax.name, *original.variable);
  return nullptr;
}

}  // namespace weir::routines
