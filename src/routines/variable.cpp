#include "routines/variable.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"

namespace weir::routines {
namespace {

/// EXECUTE can give a record ever new ones.
constexpr size_t max_recent_shapes = 16;

}  // namespace

Layout make_layout(std::vector<rows::Field> fields, std::vector<bool> is_literal) {
  return std::make_shared<const Columns>(std::move(fields), std::move(is_literal));
}

std::vector<rows::Field> fields_of(const rows::Type& type) {
  std::vector<rows::Field> fields;
  for (const auto& [name, child] : duckdb::StructType::GetChildTypes(type.logical)) {
    fields.push_back(
        {name.empty() ? fmt::format("f{}", fields.size() + 1) : name, rows::Type::of(child)});
  }
  return fields;
}

bool have_same_fields(const Columns& left, const Columns& right) {
  return std::ranges::equal(left.fields, right.fields, [](const auto& one, const auto& other) {
    return one.name == other.name && one.type == other.type;
  });
}

std::optional<size_t> Shape::find(std::string_view field) const {
  const std::vector<rows::Field>& fields = layout->fields;
  const auto found = sql::find_named(fields, field);
  if (found == fields.end()) return std::nullopt;
  return found - fields.begin();
}

void Variable::fix_shape(std::vector<rows::Field> fields) {
  kind = Kind::record;
  shape = std::make_shared<Shape>(make_layout(std::move(fields)));
  is_shape_fixed = true;
}

std::shared_ptr<Shape> Variable::shape_for(const Layout& layout) {
  for (const std::shared_ptr<Shape>& known : recent_shapes) {
    if (have_same_fields(*known->layout, *layout)) return known;
  }
  if (recent_shapes.size() == max_recent_shapes) recent_shapes.erase(recent_shapes.begin());
  return recent_shapes.emplace_back(std::make_shared<Shape>(make_layout(layout->fields)));
}

void Variable::clear() {
  if (!is_record()) {
    cell = {};
  } else if (!cell.is_true()) {
    cell = rows::Datum(int64_t{1});
    if (shape) std::ranges::fill(shape->cells, rows::Datum());
  }
}

bool Variable::is_assigned(std::string_view field) const {
  return std::ranges::any_of(assignments, [&](const std::string& assigned) {
    return field.empty() || assigned.empty() || sql::equal_ignoring_case(assigned, field);
  });
}

Reference find_variable(const Entry* names, std::span<const std::string> name) {
  for (const Entry* entry = names; entry != nullptr; entry = entry->outer) {
    for (const size_t start : {0, 1}) {
      if (start >= name.size() || !sql::equal_ignoring_case(entry->name, name[start])) continue;
      if (start == 1 && !sql::equal_ignoring_case(entry->label, name[0])) continue;
      if (name.size() == start + 1) return {entry->variable};
      if (name.size() == start + 2 && entry->variable->is_record()) {
        return {entry->variable, name.back()};
      }
    }
  }
  return {};
}

Reference find_target(const Entry* names, const plpgsql::Name& name) {
  Reference target = find_variable(names, name);
  if (target.variable == nullptr) {
    sql::raise(
        sql::refuse(sql::Condition::syntax_error, R"("{}" is not a known variable)", dotted(name)));
  }
  if (target.variable->is_constant) {
    sql::raise(
        sql::Failure{.condition = sql::Condition::data_exception,
                     .message = fmt::format(R"(variable "{}" is declared CONSTANT)", dotted(name)),
                     .code = "22005"});
  }
  target.variable->assignments.push_back(target.field);
  return target;
}

std::string dotted(const plpgsql::Name& name) { return fmt::format("{}", fmt::join(name, ".")); }

}  // namespace weir::routines
