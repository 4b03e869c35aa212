#pragma once

#include <memory>

#include "plpgsql/syntax.hpp"
#include "rows/datum.hpp"
#include "rows/type.hpp"

namespace weir::routines {

struct Cursor;

struct Columns {
  std::vector<rows::Field> fields;
  /// See `Statement::is_literal`. It may be shorter than `fields`.
  std::vector<bool> is_literal;
};
/// What has been bound to one is told from the rest by its address.
using Layout = std::shared_ptr<const Columns>;

[[nodiscard]] Layout make_layout(std::vector<rows::Field> fields,
                                 std::vector<bool> is_literal = {});
/// Those of a struct.
[[nodiscard]] std::vector<rows::Field> fields_of(const rows::Type& type);
[[nodiscard]] bool have_same_fields(const Columns& left, const Columns& right);

/// A record's fields and their values. A RECORD has one for each kind of row that it has held, and
/// whatever reads it is bound again when it changes to another.
struct Shape {
  explicit Shape(Layout columns) : layout(std::move(columns)), cells(layout->fields.size()) {}

  /// It prefers the exact case.
  [[nodiscard]] std::optional<size_t> find(std::string_view field) const;

  Layout layout;
  rows::Row cells;
};

struct Variable {
  enum class Kind { scalar, record };

  /// Makes it a record that always has these fields.
  void fix_shape(std::vector<rows::Field> fields);
  /// The one that a RECORD takes on for such rows.
  [[nodiscard]] std::shared_ptr<Shape> shape_for(const Layout& layout);
  /// Makes it NULL.
  void clear();
  [[nodiscard]] bool is_record() const { return kind == Kind::record; }
  /// Whether the body may assign to the field, or to the whole.
  [[nodiscard]] bool is_assigned(std::string_view field = {}) const;

  std::string name;
  Kind kind = Kind::scalar;
  rows::Type type;
  /// For a record, whether it is NULL as a whole.
  rows::Datum cell;
  bool is_constant = false;
  bool is_not_null = false;

  /// Null while a RECORD is not assigned.
  std::shared_ptr<Shape> shape;
  bool is_shape_fixed = false;
  std::vector<std::shared_ptr<Shape>> recent_shapes;
  Cursor* cursor = nullptr;

  /// For each assignment in the body, the field that it sets, if any.
  std::vector<std::string> assignments;
  /// What the last of those to be bound copies.
  const rows::Datum* copy_of = nullptr;
  /// Its value is known before the body runs.
  bool is_known = false;
  /// It may tell a trigger's function which trigger has called it.
  bool tells_source = false;
};

/// A name that is in scope, and through `outer`, all those before it.
struct Entry {
  const Entry* outer = nullptr;
  std::string label;
  std::string name;
  Variable* variable = nullptr;
};

/// A variable, or a record's field.
struct Reference {
  Variable* variable = nullptr;
  std::string field;

  [[nodiscard]] bool is_record() const {
    return variable != nullptr && variable->is_record() && field.empty();
  }
};

/// It has no variable if there is none. Whether a record has the field is not checked.
[[nodiscard]] Reference find_variable(const Entry* names, std::span<const std::string> name);
/// Raises unless the body may assign to it, and notes that it does.
[[nodiscard]] Reference find_target(const Entry* names, const plpgsql::Name& name);

[[nodiscard]] std::string dotted(const plpgsql::Name& name);

}  // namespace weir::routines
