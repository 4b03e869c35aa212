#include "row_writes/table_writer.hpp"

#include <algorithm>

#include "row_writes/scope_layer.hpp"
#include "row_writes/violations.hpp"

namespace weir::row_writes {
namespace {

using tables::Operation;

bool has_before_trigger(const tables::Definitions& definitions, tables::RelationId source,
                        tables::Operations operations) {
  return std::ranges::any_of(definitions.triggers_on(source),
                             [&](const tables::TriggerHandle& trigger) {
                               return trigger->timing == tables::Trigger::Timing::before &&
                                      (trigger->operations & operations) != 0;
                             });
}

}  // namespace

TableWriter::TableWriter(row_plans::Machine& machine, const row_plans::Relation& relation,
                         tables::Operations operations, std::span<const size_t> updated,
                         ForeignKeys* cause)
    : machine_(machine),
      table_(relation.table),
      operations_(operations),
      updated_(updated.begin(), updated.end()),
      storage_(machine, table_),
      reactions_(machine.linkage().reactions(relation, operations, updated)),
      has_before_triggers_(reactions_ && has_before_trigger(*machine.transaction().definitions(),
                                                            relation.id, operations)),
      own_keys_(cause == nullptr ? std::make_unique<ForeignKeys>(machine) : nullptr),
      keys_(cause == nullptr ? own_keys_.get() : cause),
      roles_(keys_->roles_of(table_)),
      defaults_(table_->columns.size()),
      nulls_(table_->columns.size()) {
  if (roles_ == nullptr) own_keys_.reset();
  if (has_before_triggers_ || cause != nullptr) storage_.distrust_old_rows();
  if (operations == bit_of(Operation::erase)) return;
  for (size_t place = 0; place < table_->columns.size(); ++place) {
    const tables::Column& column = table_->columns[place];
    if (column.generation != tables::Column::Generation::stored) continue;
    generated_.emplace_back(place,
                            RowFormula(machine, *table_, column.default_expression, &column.type));
  }
}

void TableWriter::begin() {
  if (reactions_) reactions_->begin();
}

void TableWriter::generate(std::span<rows::Datum> row) {
  for (auto& [column, formula] : generated_) row[column] = formula.evaluate(row);
}

void TableWriter::note(Operation operation, rows::RowView old_row, rows::RowView new_row) {
  if (roles_ != nullptr) keys_->note(*roles_, old_row, new_row);
  if (reactions_) reactions_->after(operation, old_row, new_row);
}

bool TableWriter::prepare(std::span<rows::Datum> row) {
  machine_.transaction().poll();
  if (has_before_triggers_ && !reactions_->before(Operation::insert, {}, row)) return false;
  if (table_->has_hidden_key) row.back() = {};
  generate(row);
  return true;
}

bool TableWriter::insert(std::span<rows::Datum> row, std::span<const size_t> arbiters,
                         std::span<rows::Datum> in_the_way) {
  if (!storage_.try_insert(row, arbiters, in_the_way)) return false;
  note(Operation::insert, {}, row);
  return true;
}

bool TableWriter::update(rows::RowView old_row, std::span<rows::Datum> new_row) {
  machine_.transaction().poll();
  if (has_before_triggers_) {
    storage_.check_unchanged(old_row, "updated");
    for (const auto& [column, formula] : generated_) new_row[column] = {};
    if (!reactions_->before(Operation::update, old_row, new_row)) return false;
    if (table_->has_hidden_key) new_row.back() = old_row.back();
  }
  generate(new_row);
  storage_.update(old_row, new_row);
  note(Operation::update, old_row, new_row);
  return true;
}

bool TableWriter::erase(rows::RowView old_row) {
  machine_.transaction().poll();
  if (has_before_triggers_) {
    storage_.check_unchanged(old_row, "deleted");
    if (!reactions_->before(Operation::erase, old_row, {})) return false;
  }
  storage_.erase(old_row);
  note(Operation::erase, old_row, {});
  return true;
}

void TableWriter::end() {
  if (own_keys_) own_keys_->enforce();
  if (reactions_) reactions_->end();
  if (own_keys_) own_keys_->end_actions();
}

void TableWriter::need_default(size_t column) {
  const tables::Column& described = table_->columns[column];
  if (defaults_[column] || described.default_expression.empty() ||
      described.generation == tables::Column::Generation::stored) {
    return;
  }
  defaults_[column].emplace(machine_, *table_, described.default_expression, &described.type);
}

const rows::Datum& TableWriter::default_of(size_t column) {
  return defaults_[column] ? defaults_[column]->evaluate(nulls_) : nulls_.front();
}

void TableWriter::complete(row_plans::Footprint& footprint,
                           std::vector<const rows::Datum*> partition_key) {
  footprint.add(storage_.footprint());
  for (const auto& [column, formula] : generated_) footprint.add(formula.footprint());
  for (const std::optional<RowFormula>& formula : defaults_) {
    if (formula) footprint.add(formula->footprint());
  }
  if (!footprint.calls.empty()) storage_.distrust_old_rows();
  if (std::ranges::find_first_of(updated_, table_->partition_key) != updated_.end())
    partition_key.clear();
  add_write(*machine_.transaction().definitions(), *table_, operations_, updated_, partition_key,
            footprint);
}

}  // namespace weir::row_writes
