#include "row_writes/table_intake.hpp"

#include "dialect/duckdb_errors.hpp"
#include "row_writes/violations.hpp"

namespace weir::row_writes {

TableIntake::TableIntake(row_plans::Machine& machine, const row_plans::Relation& relation,
                         std::vector<size_t> given, InsertClauses::Overriding overriding,
                         std::unique_ptr<Upsert> upsert)
    : machine_(machine),
      table_(relation.table),
      overriding_(overriding),
      upsert_(std::move(upsert)),
      writer_(machine, relation,
              bit_of(tables::Operation::insert) |
                  (upsert_ && !upsert_->updated().empty() ? bit_of(tables::Operation::update) : 0),
              upsert_ ? upsert_->updated() : std::span<const size_t>()) {
  given_ = std::move(given);
  row_.resize(table_->columns.size());
  std::vector<bool> is_given(row_.size());
  for (const size_t column : given_) {
    if (is_given[column]) {
      sql::raise(sql::refuse(sql::Condition::duplicate_column,
                             R"(column "{}" specified more than once)",
                             table_->columns[column].name));
    }
    is_given[column] = true;
  }
  for (size_t column = 0; column < table_->visible_count(); ++column) {
    fields.push_back({table_->columns[column].name, table_->columns[column].type});
    if (is_given[column]) continue;
    omitted_.push_back(column);
    writer_.need_default(column);
  }
}

std::optional<Conversion> TableIntake::conversion(size_t place, const Origin& origin) {
  using enum tables::Column::Generation;
  using enum InsertClauses::Overriding;
  const tables::Column& column = table_->columns[given_[place]];
  if (column.generation == stored ||
      (column.generation == identity_always && overriding_ == nothing)) {
    raise_generated(column, tables::Operation::insert);
  }
  if (column.generation != none && overriding_ == user_value) return std::nullopt;
  const duckdb::LogicalType& from = origin.type.logical;
  if (from != column.type.logical && !(from.IsIntegral() && column.type.logical.IsNumeric()))
    altered_places_.push_back(place);
  return Conversion::to_column(machine_, origin.type, origin.is_literal, column);
}

void TableIntake::complete(row_plans::Footprint& footprint,
                           std::span<const rows::Datum* const> variables) {
  std::vector<const rows::Datum*> partition_key;
  for (const size_t column : table_->partition_key) {
    const size_t place = std::ranges::find(given_, column) - given_.begin();
    const bool is_known = place < given_.size() && !std::ranges::contains(altered_places_, place);
    partition_key.push_back(is_known ? variables[place] : nullptr);
  }
  if (std::ranges::contains(partition_key, nullptr)) partition_key.clear();
  if (upsert_) upsert_->complete(writer_, footprint);
  writer_.complete(footprint, std::move(partition_key));
}

void TableIntake::release() {
  if (upsert_) upsert_->release();
  writer_.release();
}

std::optional<rows::RowView> TableIntake::add() {
  for (const size_t column : omitted_) row_[column] = writer_.default_of(column);
  if (!writer_.prepare(row_)) return std::nullopt;
  if (upsert_) return upsert_->add(writer_, row_);
  writer_.insert(row_);
  return row_;
}

}  // namespace weir::row_writes
