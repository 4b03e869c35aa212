#pragma once

#include "routines/site.hpp"

namespace weir::routines {

/// Replaces `to` with the fields of a struct or the elements of a list. A NULL has none.
void spread(const rows::Datum& value, rows::Row& to);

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
    value_.prepare();
    rows::Expression& value = *value_.formula().value;
    if (!value.try_updating(*value_.slot().cell)) value_.slot().set(value.evaluate());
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
