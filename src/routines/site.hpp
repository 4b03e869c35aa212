#pragma once

#include "routines/activation.hpp"

/// The parts of a step that are bound to variables.
namespace weir::routines {

/// The names that any statement of a routine has.
class RoutineScope : public row_plans::Scope {
 public:
  explicit RoutineScope(const Activation& activation) : activation_(activation) {
    search_path = &activation.routine.search_path;
  }

  const row_plans::RowTable* table(const std::string& name) override {
    return activation_.transition_table(name);
  }

 private:
  const Activation& activation_;
};

/// Where an assignment puts a value.
struct Slot {
  void set(rows::Datum value) const {
    if (variable->is_not_null && value.is_null()) refuse_null();
    *cell = std::move(value);
    if (variable->is_record()) variable->cell = rows::Datum(int64_t{0});
  }
  [[noreturn]] void refuse_null() const;

  Variable* variable = nullptr;
  rows::Datum* cell = nullptr;
  const rows::Type* type = nullptr;
};

/// What is bound once, and again only if a record that it names has changed its shape.
class Site {
 public:
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  /// These are of the variables that it reads. See `Variable`.
  bool reads_known = false;
  bool reads_unknown = false;
  bool tells_source = false;

 protected:
  explicit Site(const Place& place) : place_(place) {}
  ~Site() = default;

  [[nodiscard]] bool is_current() const {
    for (const Guard& guard : guards_) {
      if (guard.record->shape != guard.shape) return false;
    }
    return is_bound_;
  }
  using Compile = std::function<const row_plans::Footprint*(row_plans::Scope&)>;
  /// `compile` gives what it has found that `sql` may touch, or null.
  void rebind(const plpgsql::Sql& sql, const Compile& compile);
  /// These are for `compile` to call.
  [[nodiscard]] Slot slot_of(const Reference& reference);
  [[nodiscard]] Shape* shape_of(Variable& record);
  bool convert(row_plans::Formula& formula, const rows::Type& type, rows::Assignment kind) const;

  [[nodiscard]] Activation& activation() const { return place_.activation; }
  [[nodiscard]] const Entry* names() const { return place_.names; }

 private:
  class Binding;
  struct Guard {
    const Variable* record = nullptr;
    std::shared_ptr<Shape> shape;
  };

  const Place place_;
  std::vector<Guard> guards_;
  bool is_bound_ = false;
};

/// An expression.
class Value : public Site {
 public:
  /// It is assigned to `type`, if there is one.
  Value(const Place& place, plpgsql::Sql sql, const rows::Type* type = nullptr)
      : Site(place), sql_(std::move(sql)), wanted_(type) {}
  /// It is assigned to the type of a variable or a field, which `slot` then gives.
  Value(const Place& place, plpgsql::Sql sql, Reference target, bool is_for_element = false)
      : Site(place),
        sql_(std::move(sql)),
        target_(std::move(target)),
        is_for_element_(is_for_element) {}

  void prepare() {
    if (!is_current()) bind();
  }
  const rows::Datum& get() {
    prepare();
    return formula_.value->evaluate();
  }
  [[nodiscard]] bool holds() { return get().is_true(); }
  /// As PostgreSQL prints it. Absent for NULL.
  [[nodiscard]] std::optional<std::string> text();
  bool check(Survey& survey);

  /// These need it to be prepared.
  [[nodiscard]] const row_plans::Formula& formula() const { return formula_; }
  [[nodiscard]] const Slot& slot() const { return slot_; }
  /// Of a row that holds the value, or else one element of it. A struct fills several columns.
  [[nodiscard]] const Layout& layout(bool is_of_element = false);
  /// Whether it has the same value whenever the body runs.
  [[nodiscard]] bool is_known() const;

 private:
  void bind();

  const plpgsql::Sql sql_;
  const rows::Type* wanted_ = nullptr;
  const Reference target_;
  const bool is_for_element_ = false;
  row_plans::Formula formula_;
  /// Before its conversion.
  bool is_literal_ = false;
  Slot slot_;
  Layout layout_;
};

}  // namespace weir::routines
