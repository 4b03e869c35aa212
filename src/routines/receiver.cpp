#include "routines/receiver.hpp"

#include <duckdb/common/types/value.hpp>

#include "plpgsql/parser.hpp"
#include "rows/vectors.hpp"

namespace weir::routines {
namespace {

using duckdb::LogicalTypeId;
using sql::Condition;

std::vector<Reference> find_targets(const Place& place, const std::vector<plpgsql::Name>& names) {
  std::vector<Reference> targets;
  for (const plpgsql::Name& name : names) {
    if (targets.emplace_back(find_target(place.names, name)).is_record() && names.size() > 1) {
      sql::raise(sql::refuse(Condition::syntax_error,
                             "record variable cannot be part of multiple-item INTO list"));
    }
  }
  return targets;
}

}  // namespace

void spread(const rows::Datum& value, rows::Row& to) {
  to.clear();
  if (value.is_null()) return;
  const duckdb::Value& whole = value.boxed();
  const bool is_list = whole.type().id() == LogicalTypeId::LIST;
  for (const duckdb::Value& part :
       is_list ? duckdb::ListValue::GetChildren(whole) : duckdb::StructValue::GetChildren(whole)) {
    to.push_back(rows::to_datum(part));
  }
}

Receiver::Receiver(const Place& place, std::vector<Reference> targets, rows::Assignment kind)
    : Site(place), targets_(std::move(targets)), kind_(kind) {
  if (targets_.size() == 1 && targets_[0].is_record()) record_ = targets_[0].variable;
}

Receiver::Receiver(const Place& place, const std::vector<plpgsql::Name>& targets)
    : Receiver(place, find_targets(place, targets)) {}

void Receiver::bind(const Layout& layout) {
  rebind({}, [&](row_plans::Scope&) {
    layout_ = layout;
    moves_.clear();
    if (record_ == nullptr) {
      for (const Reference& target : targets_) moves_.push_back({slot_of(target)});
    } else {
      shape_ = record_->is_shape_fixed ? record_->shape : record_->shape_for(layout);
      for (const rows::Field& field : shape_->layout->fields) {
        moves_.push_back({{record_, &shape_->cells[moves_.size()], &field.type}});
      }
    }
    // A RECORD takes the row's own types.
    if (record_ != nullptr && !record_->is_shape_fixed) return nullptr;
    for (size_t index = 0; index < std::min(moves_.size(), layout->fields.size()); ++index) {
      Move& move = moves_[index];
      move.staged = std::make_unique<rows::Datum>();
      row_plans::Formula column{rows::read_cell(move.staged.get()), layout->fields[index].type,
                                index < layout->is_literal.size() && layout->is_literal[index]};
      if (convert(column, *move.slot.type, kind_)) move.converted = std::move(column.value);
    }
    return nullptr;
  });
}

void Receiver::prepare(const Layout& layout) {
  if (layout != layout_ || !is_current()) bind(layout);
  if (record_ != nullptr && record_->shape != shape_) record_->shape = shape_;
}

void Receiver::take(const Layout& layout, rows::RowView row) {
  prepare(layout);
  for (size_t index = 0; index < moves_.size(); ++index) {
    const Move& move = moves_[index];
    if (index >= row.size()) {
      move.slot.set({});
    } else if (move.converted) {
      *move.staged = row[index];
      move.slot.set(move.converted->evaluate());
    } else {
      move.slot.set(row[index]);
    }
  }
}

void Receiver::check(Survey& survey, const Layout& layout, bool is_telling) {
  for (const Reference& target : targets_) {
    if (target.field.empty()) target.variable->tells_source |= is_telling;
  }
  if (layout && survey.attempt([&] { prepare(layout); })) return;
  if (record_ != nullptr && !record_->is_shape_fixed) record_->shape.reset();
}

Assigner::Assigner(const Place& place, const Reference& target, const plpgsql::Sql& value)
    : target_(*target.variable), value_(place, value, target.is_record() ? Reference() : target) {
  if (!target.is_record()) return;
  receiver_.emplace(place, std::vector{target});
  const Reference named = find_variable(place.names, plpgsql::as_name(value.text));
  if (named.is_record()) original_ = named.variable;
}

Layout Assigner::record_layout() {
  if (original_ != nullptr) return original_->shape ? original_->shape->layout : nullptr;
  value_.prepare();
  const row_plans::Formula& formula = value_.formula();
  if (formula.type.logical.id() == LogicalTypeId::STRUCT) return value_.layout();
  if (formula.is_literal && value_.get().is_null()) return nullptr;
  sql::raise(sql::refuse(Condition::datatype_mismatch,
                         "a row is needed here, and this value is of type {}", formula.type.name));
}

void Assigner::assign_record() {
  const Layout layout = record_layout();
  if (original_ == nullptr && layout) spread(value_.get(), fields_);
  if (!layout || (original_ != nullptr ? original_->cell.is_true() : fields_.empty())) {
    if (layout) receiver_->take(layout, {});
    if (target_.is_not_null) Slot{&target_}.refuse_null();
    return target_.clear();
  }
  receiver_->take(layout, original_ != nullptr ? original_->shape->cells : fields_);
}

void Assigner::check(Survey& survey) {
  if (receiver_) {
    Layout layout;
    survey.attempt([&] { layout = record_layout(); });
    receiver_->check(survey, layout);
  } else if (value_.check(survey) && !target_.is_record()) {
    target_.copy_of = value_.formula().cell;
    target_.tells_source |= value_.tells_source;
  }
}

}  // namespace weir::routines
