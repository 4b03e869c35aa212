#pragma once

#include <absl/container/flat_hash_map.h>

#include "routines/activation.hpp"

/// The parts of a step that are bound to variables.
namespace weir::routines {

/// Replaces `to` with the fields of a struct or the elements of a list. A NULL has none.
void spread(const rows::Datum& value, rows::Row& to);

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

/// A statement, or an EXECUTE.
class Query : public Site {
 public:
  Query(const Place& place, const plpgsql::Command& command);

  /// For an EXECUTE, it evaluates the text and the arguments.
  row_plans::Statement& prepare() {
    if (text_) {
      prepare_dynamic();
    } else if (!is_current()) {
      bind();
    }
    return *current_->statement;
  }
  /// These need it to be prepared.
  [[nodiscard]] const Layout& layout() const { return current_->layout; }
  uint64_t run(const row_plans::RowSink& sink) {
    activation().running_sql = &current_->text;
    const uint64_t count = current_->statement->run(sink);
    activation().running_sql = nullptr;
    return count;
  }
  /// Prepares it, and replaces the rows of `buffer` with its own.
  void fill(RowBuffer& buffer);

  /// Gives its layout, or null if that is not known until it runs.
  Layout check(Survey& survey);

 private:
  struct Prepared {
    std::string text;
    std::vector<rows::Type> argument_types;
    rows::Row arguments;
    row_plans::StatementPointer statement;
    Layout layout;
  };
  class Arguments;

  void bind();
  void prepare_dynamic();
  void compile(Prepared& prepared, row_plans::Scope& scope);

  const plpgsql::Sql sql_;
  Prepared fixed_;
  Prepared* current_ = &fixed_;
  std::optional<Value> text_;
  std::deque<Value> arguments_;
  absl::flat_hash_map<std::string, std::unique_ptr<Prepared>> recent_;
};

/// Puts rows in a record, or in a list of variables. As in PostgreSQL, it leaves out the columns
/// that it has no place for, and takes those that are missing for NULL.
class Receiver : public Site {
 public:
  Receiver(const Place& place, std::vector<Reference> targets,
           rows::Assignment kind = rows::Assignment::variable);
  Receiver(const Place& place, const std::vector<plpgsql::Name>& targets);

  /// An empty `row` stands for NULLs.
  void take(const Layout& layout, rows::RowView row);
  /// `layout` is null if it is not known.
  void check(Survey& survey, const Layout& layout, bool is_telling = false);

 private:
  struct Move {
    Slot slot;
    /// The value before and after conversion, if it needs any.
    std::unique_ptr<rows::Datum> staged;
    rows::ExpressionPointer converted;
  };

  void prepare(const Layout& layout);
  void bind(const Layout& layout);

  const std::vector<Reference> targets_;
  const rows::Assignment kind_;
  Layout layout_;
  /// If the one target is a record.
  Variable* record_ = nullptr;
  std::shared_ptr<Shape> shape_;
  std::vector<Move> moves_;
};

/// Assigns an expression to a variable, a field or a record.
class Assigner {
 public:
  Assigner(const Place& place, const Reference& target, const plpgsql::Sql& value);

  void run() {
    if (receiver_) return assign_record();
    const rows::Datum& value = value_.get();
    value_.slot().set(value);
  }
  void check(Survey& survey);

 private:
  void assign_record();
  /// Null if the value is a bare NULL.
  [[nodiscard]] Layout record_layout();

  Variable& target_;
  Value value_;
  std::optional<Receiver> receiver_;
  /// If the value is just a record.
  Variable* original_ = nullptr;
  rows::Row fields_;
};

}  // namespace weir::routines
