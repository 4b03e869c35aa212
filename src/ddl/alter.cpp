#include "ddl/actions.hpp"
#include "ddl/routines.hpp"
#include "ddl/sequences.hpp"
#include "ddl/table_editor.hpp"
#include "ddl/triggers.hpp"

namespace weir::ddl {
namespace {

Index& index_named(Table& table, const std::string& name) {
  return *std::ranges::find(table.indexes, name, &Index::name);
}

void rename_relation(Editor& editor, const Relation& relation, const std::string& from,
                     const std::string& to) {
  if (relation.sequence) return rename_sequence(editor, *relation.sequence, to);
  Table table = *relation.table;
  if (relation.kind != ObjectKind::index)
    return alter_table(editor, table.id, {.kind = TableChange::Kind::rename, .new_name = to});
  if (index_named(table, from).is_constraint)
    return alter_table(editor, table.id, {TableChange::Kind::rename_constraint, from, to});
  editor.check_free({table.schema, to});
  index_named(table, from).name = to;
  editor.put(std::move(table));
}

template <typename Definition>
void put_with_comment(Editor& editor, Definition definition, const std::string& comment) {
  definition.comment = comment;
  editor.put(std::move(definition));
}

}  // namespace

void carry_out(const Alter& statement, Editor& editor) {
  const Reference& object = statement.object;
  const bool renames = statement.action == Alter::Action::rename;
  if (object.kind == ObjectKind::trigger) {
    const TriggerHandle trigger = find_trigger(editor, object, statement.if_exists);
    if (!trigger) return;
    if (renames) return rename_trigger(editor, *trigger, statement.name);
    steer_trigger(editor, *trigger, statement.action);
  } else if (is_routine(object.kind)) {
    const RoutineHandle routine = find_routine(editor, object, statement.if_exists);
    if (!routine) return;
    if (renames) return rename_routine(editor, *routine, statement.name);
  } else {
    const auto found = editor.find(object.name, object.kind, statement.if_exists);
    if (!found) return;
    if (renames) return rename_relation(editor, *found, object.name.name, statement.name);
  }
  if (statement.action == Alter::Action::set_owner) check_owner(statement.name);
}

void carry_out(const Comment& statement, Editor& editor) {
  const Reference& object = statement.object;
  if (object.kind == ObjectKind::trigger)
    return put_with_comment(editor, *find_trigger(editor, object), statement.text);
  if (is_routine(object.kind))
    return put_with_comment(editor, *find_routine(editor, object), statement.text);
  if (object.kind == ObjectKind::column) {
    const std::optional<Relation> owner = editor.find(*object.relation);
    TableEditor edited(
        editor,
        (owner && owner->kind == ObjectKind::view ? owner->table : editor.table(*object.relation))
            ->id);
    edited.table.columns[edited.place_of(object.name.name)].comment = statement.text;
    edited.save();
    return;
  }
  const Relation found = *editor.find(object.name, object.kind);
  if (found.sequence) return put_with_comment(editor, *found.sequence, statement.text);
  Table table = *found.table;
  (object.kind == ObjectKind::index ? index_named(table, object.name.name).comment
                                    : table.comment) = statement.text;
  editor.put(std::move(table));
}

}  // namespace weir::ddl
