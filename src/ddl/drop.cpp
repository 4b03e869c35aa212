#include "ddl/actions.hpp"
#include "ddl/removal.hpp"
#include "ddl/routines.hpp"
#include "ddl/triggers.hpp"
#include "sql_streams/table_names.hpp"

namespace weir::ddl {
namespace {

void drop_plain_index(Removal& removal, const Table& table, const std::string& name) {
  if (!std::ranges::find(table.indexes, name, &Index::name)->is_constraint)
    return removal.drop_index(table.id, name);
  sql::raise(sql::Failure{
      Condition::dependent_objects_still_exist,
      fmt::format("cannot drop index {0} because constraint {0} on table {1} requires it", name,
                  table.name),
      fmt::format("You can drop constraint {} on table {} instead.", name, table.name)});
}

void drop_listeners_of(Editor& editor, Removal& removal, const streams::Stream& stream) {
  const std::string needed = "stream " + stream.name;
  removal.drop_readers({true, stream.id.value}, needed);
  if (const tables::ViewHandle own = editor.definitions()->view_into(stream.id))
    removal.drop_view(*own);
  for (const TriggerHandle& trigger : editor.definitions()->triggers_on({true, stream.id.value})) {
    removal.note_dependent(describe(editor, *trigger), needed);
    removal.drop_trigger(*trigger);
  }
  const std::vector<TableHandle> windows = editor.definitions()->windows_on(stream.id);
  for (const TableHandle& window : windows)
    removal.note_dependent("window " + window->name, needed);
  if (!windows.empty()) removal.drop_tables(windows);
}

}  // namespace

void carry_out(const Drop& statement, Editor& editor) {
  Removal removal(editor, statement.cascades);
  std::vector<TableHandle> tables;
  for (const Reference& object : statement.objects) {
    if (object.kind == ObjectKind::trigger) {
      if (const auto trigger = find_trigger(editor, object, statement.if_exists))
        removal.drop_trigger(*trigger);
    } else if (is_routine(object.kind)) {
      if (const auto routine = find_routine(editor, object, statement.if_exists))
        removal.drop_routine(*routine);
    } else if (const auto found = editor.find(object.name, object.kind, statement.if_exists)) {
      if (object.kind == ObjectKind::sequence) {
        removal.drop_sequence(*found->sequence);
      } else if (object.kind == ObjectKind::index) {
        drop_plain_index(removal, *found->table, object.name.name);
      } else {
        tables.push_back(found->table);
      }
    }
  }
  if (!tables.empty()) removal.drop_tables(tables);
  removal.finish();
}

void carry_out(const DropListeners& statement, Editor& editor) {
  Removal removal(editor, statement.cascades);
  // One of them may be derived from another.
  for (const StreamId id : statement.streams) {
    if (const tables::ViewHandle own = editor.definitions()->view_into(id)) removal.drop_view(*own);
  }
  for (const StreamId id : statement.streams) {
    if (const auto stream = editor.streams().find(editor.transaction().caller(), id))
      drop_listeners_of(editor, removal, *stream);
  }
  removal.finish();
}

void carry_out(const DropContents& statement, Editor& editor) {
  Removal removal(editor, statement.cascades);
  const auto contents = [&](auto map, std::string_view noun) {
    const DefinitionsHandle all = editor.definitions();
    std::vector<typename std::remove_cvref_t<decltype((*all).*map)>::mapped_type> found;
    for (const auto& [id, object] : (*all).*map) {
      if (object->schema != statement.schema) continue;
      removal.note_dependent(fmt::format("{} {}.{}", noun, object->schema, object->name),
                             "schema " + statement.schema);
      found.push_back(object);
    }
    return found;
  };
  if (const auto tables = contents(&Definitions::tables, "table"); !tables.empty())
    removal.drop_tables(tables);
  for (const SequenceHandle& sequence : contents(&Definitions::sequences, "sequence"))
    removal.drop_sequence(*sequence);
  for (const RoutineHandle& routine : contents(&Definitions::routines, "function"))
    removal.drop_routine(*routine);
  const sql_streams::TableNames names(editor.streams(), editor.transaction().caller());
  for (const sql_streams::NamedStream& named : names.walk_tables(statement.schema))
    drop_listeners_of(editor, removal, *named.stream);
  removal.finish();
}

}  // namespace weir::ddl
