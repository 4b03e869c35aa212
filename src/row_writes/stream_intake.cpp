#include "row_writes/stream_intake.hpp"

#include "dialect/duckdb_errors.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/publisher.hpp"
#include "row_writes/table_writer.hpp"
#include "rows/vectors.hpp"
#include "sql_streams/stream_target.hpp"

namespace weir::row_writes {
namespace {

using duckdb::LogicalType;
using Role = ingest::Input::Role;

/// Converts through the vectors of a session's INSERT.
class RecordCast final : public rows::Expression {
 public:
  RecordCast(duckdb::ClientContext& context, rows::ExpressionPointer value, LogicalType from,
             const sql::TargetColumn& column)
      : context_(context), value_(std::move(value)), from_(std::move(from)), column_(column) {}

  const rows::Datum& evaluate() override {
    const rows::Datum& value = value_->evaluate();
    if (value.is_null()) return value;
    duckdb::Vector given(from_, 1);
    rows::write(value, given, 0);
    auto converted = rows::convert_for(context_, column_.cast_target(), given, 1);
    if (!converted) sql::raise(converted.error().failure);
    duckdb::Vector result =
        column_.is_inferred ? rows::as_json(*converted, 1) : *std::move(converted);
    result.Flatten(1);
    return result_ = rows::read(result, 0);
  }

 private:
  duckdb::ClientContext& context_;
  const rows::ExpressionPointer value_;
  const LogicalType from_;
  const sql::TargetColumn& column_;
  rows::Datum result_;
};

/// Converts as for a table, which is quicker, and names the column in a failure.
class ColumnCast final : public rows::Expression {
 public:
  /// With `back`, it refuses a value that does not come back as it was.
  ColumnCast(rows::ExpressionPointer value, Conversion conversion, std::optional<Conversion> back,
             const std::string& column)
      : value_(std::move(value)),
        conversion_(std::move(conversion)),
        back_(std::move(back)),
        column_(column) {}

  const rows::Datum& evaluate() override {
    const rows::Datum& value = value_->evaluate();
    try {
      const rows::Datum& result = conversion_(value);
      if (!back_ || rows::compare((*back_)(result), value) == 0) return result;
      sql::raise(
          sql::Failure{sql::Condition::numeric_value_out_of_range,
                       "the type that the stream's triggers and windows know would round the value",
                       "Declare the stream's columns."});
    } catch (const std::exception& exception) {
      sql::raise(rows::in_column(sql::translate(exception, {}), column_));
    }
  }

 private:
  const rows::ExpressionPointer value_;
  const Conversion conversion_;
  const std::optional<Conversion> back_;
  const std::string& column_;
};

/// Its row has the relation's columns, and then the others that the statement names.
class StreamIntake final : public Intake {
 public:
  StreamIntake(row_plans::Machine& machine, const row_plans::Relation& relation,
               sql::WrittenColumns written)
      : machine_(machine),
        relation_(relation),
        reactions_(machine.linkage().reactions(relation, bit_of(tables::Operation::insert), {})) {
    const std::vector<sql::TargetColumn>& known = relation.target->columns;
    for (size_t index = 0; index < relation.columns.size(); ++index) {
      const auto found = std::ranges::find(known, relation.keys[index],
                                           [](const auto& column) { return column.input.key; });
      add_slot(found != known.end()
                   ? *found
                   : sql::TargetColumn{
                         relation.columns[index].name, {.key = relation.keys[index]}, {}, true});
      if (reactions_) fix_type(slots_.back(), relation.columns[index].type.logical);
    }
    for (size_t index = 0; index < written.columns.size(); ++index) {
      emitted_.push_back(slot_of(std::move(written.columns[index])));
      if (index < written.given_count) given_.push_back(emitted_.back());
    }
    for (size_t index = 0; index < slots_.size(); ++index) {
      if (std::ranges::contains(given_, index)) continue;
      if (std::ranges::contains(emitted_, index)) compile_default(slots_[index], true);
      omitted_.push_back(index);
    }
    row_.resize(slots_.size());
  }

  std::optional<Conversion> conversion(size_t place, const Origin& origin) override {
    return convert(slots_[given_[place]], origin);
  }

  void need_default(size_t place) override { compile_default(slots_[given_[place]], false); }

  void complete(row_plans::Footprint& footprint,
                std::span<const rows::Datum* const> /*variables*/) override {
    footprint.accesses.push_back({relation_.id, bit_of(tables::Operation::insert)});
    // Only an inferred record's fields follow the order of the statement.
    if (!relation_.is_inferred) std::ranges::sort(emitted_);
    is_whole_ = emitted_.size() == slots_.size() && std::ranges::is_sorted(emitted_);
    tables::Outlet outlet{relation_.stream, relation_.target->layout};
    for (const size_t index : emitted_) {
      outlet.inputs.push_back(slots_[index].column.input);
      outlet.types.push_back(slots_[index].type);
    }
    outlet_ = std::make_shared<tables::Outlet>(std::move(outlet));
    values_.resize(emitted_.size());
    for (const Slot& slot : slots_) fields.push_back({slot.column.name, rows::Type::of(slot.type)});
  }

  void begin() override {
    if (reactions_) reactions_->begin();
  }

  const rows::Datum& default_at(size_t place) override {
    return slots_[given_[place]].default_value();
  }

  std::optional<rows::RowView> add() override {
    transaction_.poll();
    for (const size_t index : omitted_) row_[index] = slots_[index].default_value();
    for (size_t index = 0; !is_whole_ && index < emitted_.size(); ++index)
      values_[index] = row_[emitted_[index]];
    transaction_.emissions().add(outlet_, is_whole_ ? row_ : values_, event_time(transaction_));
    if (reactions_)
      reactions_->after(tables::Operation::insert, {},
                        rows::RowView(row_).first(relation_.columns.size()));
    return row_;
  }

  void end() override {
    if (reactions_) reactions_->end();
  }

 private:
  struct Slot {
    const rows::Datum& default_value() const {
      return formula.value ? conversion(formula.value->evaluate()) : fallback;
    }

    sql::TargetColumn column;
    /// Of the values in the row.
    LogicalType type;
    /// An inferred column that triggers know by one type.
    bool is_fixed = false;
    rows::Datum fallback;
    row_plans::Formula formula;
    Conversion conversion;
  };

  void add_slot(sql::TargetColumn column) {
    Slot& slot = slots_.emplace_back(std::move(column));
    slot.type = slot.column.is_inferred ? LogicalType::JSON() : slot.column.type;
    if (!slot.column.fallback.IsNull())
      slot.fallback = rows::to_datum(slot.column.fallback.DefaultCastAs(slot.type));
  }

  static void fix_type(Slot& slot, const LogicalType& type) {
    slot.is_fixed = std::exchange(slot.column.is_inferred, false);
    slot.type = slot.column.type = type;
  }

  size_t slot_of(sql::TargetColumn column) {
    if (column.input.role == Role::value && reactions_) {
      sql::raise(
          sql::refuse(sql::Condition::feature_not_supported,
                      R"(stream "{}" has triggers or windows, so give its columns and not _value)",
                      relation_.name));
    }
    const auto found = std::ranges::find(relation_.keys, column.input.key);
    if (column.input.role == Role::field && found != relation_.keys.end())
      return found - relation_.keys.begin();
    add_slot(std::move(column));
    return slots_.size() - 1;
  }

  void compile_default(Slot& slot, bool is_alone) {
    if (slot.formula.value || slot.column.default_expression.empty()) return;
    row_plans::Scope nothing;
    slot.formula = row_plans::compile_formula(machine_, slot.column.default_expression, nothing);
    slot.conversion = convert(slot, {slot.formula.type, slot.formula.is_literal, is_alone});
  }

  Conversion convert(Slot& slot, const Origin& origin) {
    const sql::TargetColumn& column = slot.column;
    const LogicalType& from = origin.type.logical;
    const LogicalType& to = column.type;
    const bool is_text = from == LogicalType::VARCHAR;
    if (column.is_inferred && origin.is_alone && (!is_text || to == from)) slot.type = from;
    if (from == slot.type) return {};
    const bool is_special = column.is_inferred || column.cast_target().is_record_bytes || is_text ||
                            to.IsJSONType() || to.IsNested() ||
                            from.id() == duckdb::LogicalTypeId::VARCHAR;
    return Conversion([&](rows::ExpressionPointer value) -> rows::ExpressionPointer {
      if (is_special)
        return std::make_unique<RecordCast>(machine_.context(), std::move(value), from, column);
      const rows::Field field{column.name, rows::Type::of(to)};
      std::optional<Conversion> back;
      if (slot.is_fixed && from.IsNumeric() && to.IsNumeric() && !from.IsIntegral()) {
        back = Conversion::to_column(machine_, field.type, false, {column.name, origin.type});
      }
      return std::make_unique<ColumnCast>(
          std::move(value), Conversion::to_column(machine_, origin.type, origin.is_literal, field),
          std::move(back), column.name);
    });
  }

  row_plans::Machine& machine_;
  tables::Transaction& transaction_ = machine_.transaction();
  const row_plans::Relation relation_;
  const std::unique_ptr<row_plans::Reactions> reactions_;
  /// Conversions refer to them, so none is added after the first.
  std::vector<Slot> slots_;
  std::vector<size_t> omitted_;
  std::vector<size_t> emitted_;
  bool is_whole_ = false;
  std::shared_ptr<const tables::Outlet> outlet_;
  rows::Row values_;
};

}  // namespace

std::unique_ptr<Intake> make_stream_intake(row_plans::Machine& machine,
                                           const row_plans::Relation& relation,
                                           std::span<const std::string> names, size_t width) {
  return std::make_unique<StreamIntake>(
      machine, relation, sql::or_raise(sql::choose_columns(*relation.target, names, width)));
}

}  // namespace weir::row_writes
