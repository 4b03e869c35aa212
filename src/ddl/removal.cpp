#include "ddl/removal.hpp"

#include <fmt/ranges.h>

#include "ddl/claims.hpp"
#include "ddl/expressions.hpp"
#include "ddl/routines.hpp"
#include "ddl/sequences.hpp"
#include "ddl/table_editor.hpp"
#include "ddl/triggers.hpp"
#include "ddl/views.hpp"
#include "tables/capture.hpp"

namespace weir::ddl {
namespace {

constexpr size_t max_listed_dependents = 100;

bool has_expression(const Index& index, const std::function<bool(const std::string&)>& matches) {
  return matches(index.predicate) ||
         std::ranges::any_of(index.parts, matches, &Index::Part::expression);
}

/// Gives the columns after one that has been removed their new places.
void close_gap(Table& table, ObjectId changed, size_t gap) {
  const auto shift = [&](size_t& place) { place -= place > gap ? 1 : 0; };
  for (tables::ForeignKey& key : table.foreign_keys) {
    if (key.parent == changed) std::ranges::for_each(key.parent_columns, shift);
    if (table.id == changed) std::ranges::for_each(key.columns, shift);
  }
  if (table.id != changed) return;
  std::ranges::for_each(table.partition_key, shift);
  for (Index& index : table.indexes) {
    for (Index::Part& part : index.parts) {
      if (part.column) shift(*part.column);
    }
  }
}

}  // namespace

void Removal::note_dependent(const std::string& dependent, const std::string& needed) {
  if (cascades_) return cascaded_.push_back("drop cascades to " + dependent);
  sql::raise(sql::Failure{
      .condition = Condition::dependent_objects_still_exist,
      .message = fmt::format("cannot drop {} because other objects depend on it", needed),
      .hint = "Use DROP ... CASCADE to drop the dependent objects too.",
      .detail = fmt::format("{} depends on {}", dependent, needed)});
}

void Removal::finish() const {
  if (cascaded_.size() == 1) editor_.notify({.message = cascaded_.front()});
  if (cascaded_.size() < 2) return;
  const auto listed = std::span(cascaded_).first(std::min(cascaded_.size(), max_listed_dependents));
  editor_.notify({.message = fmt::format("drop cascades to {} other objects", cascaded_.size()),
                  .detail = fmt::to_string(fmt::join(listed, "\n"))});
}

void Removal::drop_foreign_keys(
    ObjectId parent, const std::string& needed,
    const std::function<bool(const Table&, const tables::ForeignKey&)>& needs) {
  for (const TableHandle& child : editor_.definitions()->children_of(parent)) {
    Table table = *child;
    const size_t dropped = std::erase_if(table.foreign_keys, [&](const tables::ForeignKey& key) {
      if (key.parent != parent || !needs(*child, key)) return false;
      note_dependent(fmt::format("constraint {} on table {}", key.name, table.name), needed);
      return true;
    });
    if (dropped > 0) editor_.put(std::move(table));
  }
}

void Removal::drop_view(const tables::View& view) {
  if (!view.target) return drop_tables({editor_.definitions()->tables.at(view.id)});
  editor_.change([id = view.id](Definitions& next) {
    next.views.erase(id);
    tables::prune_captures(next);
  });
}

void Removal::drop_readers(tables::RelationId relation, const std::string& needed,
                           const std::string& column, const std::set<ObjectId>& spared) {
  for (const tables::ViewHandle& view : editor_.definitions()->views_on(relation)) {
    const tables::View::Input::Column* const read = view->input(relation)->find(column);
    if (spared.contains(view->id) || !editor_.definitions()->views.contains(view->id) ||
        (!column.empty() && (read == nullptr || !read->is_used))) {
      continue;
    }
    note_dependent(describe(editor_, *view), needed);
    drop_view(*view);
  }
}

void Removal::drop_tables(const std::vector<TableHandle>& tables) {
  std::set<ObjectId> doomed;
  for (const TableHandle& table : tables) doomed.insert(table->id);
  for (const TableHandle& table : tables)
    drop_readers(table->relation(),
                 (table->is_view ? "materialized view " : "table ") + table->name, {}, doomed);
  const DefinitionsHandle all = editor_.definitions();
  std::erase_if(doomed, [&](ObjectId id) { return !all->tables.contains(id); });
  for (const ObjectId id : doomed) {
    const Table& table = *all->tables.at(id);
    drop_foreign_keys(id, "table " + table.name,
                      [&](const Table& child, const auto&) { return !doomed.contains(child.id); });
    if (table.published_as) end_publishing(editor_, table, true);
    release_name(editor_, table);
    editor_.touch(table.name);
  }
  editor_.change([&](Definitions& next) {
    bool has_views = false;
    for (const ObjectId id : doomed) {
      for (const TriggerHandle& trigger : all->triggers_on({false, id.value}))
        next.triggers.erase(trigger->id);
      next.tables.erase(id);
      has_views |= next.views.erase(id) > 0;
    }
    if (has_views) tables::prune_captures(next);
  });
  for (const auto& [id, sequence] : all->sequences) {
    if (sequence->owner && doomed.contains(*sequence->owner)) drop_sequence(*sequence);
  }
}

void Removal::drop_users_of_column(const Table& table, size_t place, const std::string& needed) {
  drop_readers(table.relation(), needed, table.columns[place].name);
  for (const Column& other : table.columns) {
    if (other.generation != Column::Generation::stored ||
        !std::ranges::contains(columns_read(table, other.default_expression), place)) {
      continue;
    }
    note_dependent(fmt::format("column {} of table {}", other.name, table.name), needed);
    drop_column(table.id, other.name);
  }
  for (const TriggerHandle& trigger : triggers_using(*editor_.definitions(), table, place)) {
    note_dependent(describe(editor_, *trigger), needed);
    drop_trigger(*trigger);
  }
}

void Removal::drop_column(ObjectId id, const std::string& name) {
  const std::string needed = [&] {
    const TableEditor before(editor_, id);
    const size_t place = before.place_of(name);
    if (std::ranges::contains(before.table.partition_key, place)) {
      reject(Condition::invalid_table_definition,
             R"(cannot drop column "{}" because it is part of the partition key of relation "{}")",
             name, before.table.name);
    }
    std::string description = fmt::format("column {} of table {}", name, before.table.name);
    drop_users_of_column(before.table, place, description);
    return description;
  }();
  const size_t place = TableEditor(editor_, id).place_of(name);
  drop_foreign_keys(id, needed, [&](const Table& child, const tables::ForeignKey& key) {
    return std::ranges::contains(key.parent_columns, place) &&
           !(child.id == id && std::ranges::contains(key.columns, place));
  });

  const TableHandle former = editor_.definitions()->tables.at(id);
  TableEditor edited(editor_, id);
  Table& table = edited.table;
  if (table.visible_count() == 1) reject_unsupported("a table without columns");
  const auto reads_it = [&](const std::string& text) {
    return std::ranges::contains(columns_read(*former, text), place);
  };
  const auto has_it = [&](const Index& index) {
    return std::ranges::contains(index.parts, std::optional(place), &Index::Part::column) ||
           has_expression(index, reads_it);
  };
  if (has_it(table.indexes.front())) {
    edited.check_not_published("drop the primary key of");
    edited.remove_primary_key();
  }
  std::erase_if(table.indexes, has_it);
  std::erase_if(table.checks,
                [&](const tables::Check& check) { return reads_it(check.expression); });
  std::erase_if(table.foreign_keys,
                [&](const auto& key) { return std::ranges::contains(key.columns, place); });
  table.columns.erase(table.columns.begin() + place);
  close_gap(table, id, place);
  for (const TableHandle& child : editor_.definitions()->children_of(id)) {
    if (child->id == id) continue;
    Table shifted = *child;
    close_gap(shifted, id, place);
    editor_.put(std::move(shifted));
  }
  edited.refill(former);
  for (const SequenceHandle& sequence :
       owned_sequences(*editor_.definitions(), table, &former->columns[place]))
    drop_sequence(*sequence);
  // An index that went with the column may have backed a key to other columns.
  drop_foreign_keys(id, needed, [&](const Table&, const tables::ForeignKey& key) {
    return std::ranges::none_of(table.indexes,
                                [&](const Index& one) { return backs(one, key.parent_columns); });
  });
}

void Removal::drop_index(ObjectId id, const std::string& name) {
  const TableHandle former = editor_.definitions()->tables.at(id);
  const auto index = std::ranges::find(former->indexes, name, &Index::name);
  if (index == former->indexes.end()) return;
  const std::string needed = index->is_constraint
                                 ? fmt::format("constraint {} on table {}", name, former->name)
                                 : "index " + name;
  drop_foreign_keys(id, needed, [&](const Table&, const tables::ForeignKey& key) {
    return std::ranges::none_of(former->indexes, [&](const Index& other) {
      return other.name != name && backs(other, key.parent_columns);
    });
  });
  TableEditor edited(editor_, id);
  if (index == former->indexes.begin()) {
    edited.check_not_published("drop the primary key of");
    edited.remove_primary_key();
    return edited.refill(former);
  }
  edited.table.indexes.erase(edited.table.indexes.begin() + (index - former->indexes.begin()));
  edited.save();
}

void Removal::drop_expressions(const std::string& needed, const Needs& needs) {
  const DefinitionsHandle all = editor_.definitions();
  for (const auto& [id, table] : all->tables) {
    const auto needs_it = [&](const std::string& text) {
      return !text.empty() && needs(*table, text);
    };
    for (const Index& index : table->indexes) {
      if (!has_expression(index, needs_it)) continue;
      note_dependent("index " + index.name, needed);
      drop_index(id, index.name);
    }
    for (const tables::Check& check : table->checks) {
      if (!needs_it(check.expression)) continue;
      note_dependent(fmt::format("constraint {} on table {}", check.name, table->name), needed);
      TableEditor edited(editor_, id);
      std::erase_if(edited.table.checks, [&](const auto& one) { return one.name == check.name; });
      edited.save();
    }
    for (const Column& column : table->columns) {
      if (!needs_it(column.default_expression)) continue;
      const bool is_stored = column.generation == Column::Generation::stored;
      note_dependent(fmt::format("{}column {} of table {}", is_stored ? "" : "default value for ",
                                 column.name, table->name),
                     needed);
      if (is_stored) {
        drop_column(id, column.name);
        continue;
      }
      TableEditor edited(editor_, id);
      edited.table.columns[edited.place_of(column.name)].default_expression.clear();
      edited.save();
    }
  }
}

void Removal::drop_sequence(const Sequence& sequence) {
  if (is_of_identity(*editor_.definitions(), sequence)) {
    reject(Condition::dependent_objects_still_exist,
           "cannot drop sequence {} because column {} of its table requires it", sequence.name,
           sequence.owner_column);
  }
  drop_expressions("sequence " + sequence.name,
                   [&](const Table&, const std::string& text) { return uses(text, sequence); });
  editor_.change([&](Definitions& all) { all.sequences.erase(sequence.id); });
}

void Removal::drop_routine(const Routine& routine) {
  const DefinitionsHandle all = editor_.definitions();
  const std::string needed = describe(routine);
  const bool is_alone = std::ranges::count_if(all->routines, [&](const auto& entry) {
                          return entry.second->name == routine.name;
                        }) == 1;
  for (const auto& [id, trigger] : all->triggers) {
    const bool is_in_condition = is_alone && mentions_call(trigger->condition, routine.name);
    if (trigger->function != routine.id && !is_in_condition) continue;
    note_dependent(describe(editor_, *trigger), needed);
    drop_trigger(*trigger);
  }
  drop_expressions(needed, [&](const Table& table, const std::string& text) {
    return calls(editor_, table, text, routine);
  });
  editor_.change([&](Definitions& next) { next.routines.erase(routine.id); });
  editor_.touch(routine.name);
}

void Removal::drop_trigger(const Trigger& trigger) {
  editor_.change([&](Definitions& all) { all.triggers.erase(trigger.id); });
}

}  // namespace weir::ddl
