#include <fmt/format.h>

#include <duckdb/common/types/value.hpp>

#include "dialect/text_input.hpp"
#include "routines/receiver.hpp"
#include "rows/vectors.hpp"

namespace weir::routines {
namespace {

using sql::Condition;

class AssignStep final : public Step {
 public:
  AssignStep(const Place& place, const plpgsql::Assignment& syntax)
      : assigner_(place, find_target(place.names, syntax.target), syntax.value) {}

  Flow run() override {
    assigner_.run();
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    assigner_.check(survey);
    return true;
  }

 private:
  Assigner assigner_;
};

class AssignElementStep final : public Step {
 public:
  AssignElementStep(const Place& place, const plpgsql::Assignment& syntax)
      : subscript_(place, *syntax.subscript, &integer_type()),
        value_(place, syntax.value, find_target(place.names, syntax.target), true) {}

  Flow run() override {
    const rows::Datum& value = value_.get();
    const rows::Datum& subscript = subscript_.get();
    if (subscript.is_null()) {
      sql::raise(sql::refuse(Condition::null_value_not_allowed,
                             "array subscript in assignment must not be null"));
    }
    if (subscript.integer() < 1) {
      sql::raise(sql::refuse(Condition::feature_not_supported, "an array's subscripts start at 1"));
    }
    const size_t position = subscript.integer();
    sql::or_raise(sql::check_array_length(position));
    const Slot& slot = value_.slot();
    const duckdb::LogicalType& type = duckdb::ListType::GetChildType(slot.type->logical);
    duckdb::Value element = rows::to_value(value, type);
    if (slot.cell->is_null()) slot.set(rows::Datum::box(duckdb::Value::LIST(type, {})));
    slot.cell->set_element(position - 1, std::move(element));
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    value_.check(survey);
    subscript_.check(survey);
    return true;
  }

 private:
  Value subscript_;
  Value value_;
};

}  // namespace

StepPointer make_step(Place place, const plpgsql::Assignment& syntax) {
  if (syntax.subscript) return std::make_unique<AssignElementStep>(place, syntax);
  return std::make_unique<AssignStep>(place, syntax);
}

}  // namespace weir::routines
