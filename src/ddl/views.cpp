#include "ddl/views.hpp"

#include "ddl/actions.hpp"
#include "ddl/claims.hpp"

namespace weir::ddl {

std::string describe(const Editor& editor, const tables::View& view) {
  if (!view.target) return "materialized view " + editor.definitions()->tables.at(view.id)->name;
  const auto stream = editor.streams().find(editor.transaction().caller(), *view.target);
  return "the query of stream " + (stream ? stream->name : "");
}

void check_views_hold(const Editor& editor) {
  const DefinitionsHandle all = editor.definitions();
  for (const auto& [id, view] : all->views) {
    for (const tables::View::Input& input : view->inputs) {
      if (input.relation.is_stream ||
          input.is_served_by(*all->tables.at(ObjectId(input.relation.value))))
        continue;
      sql::raise(sql::Failure{
          Condition::dependent_objects_still_exist,
          fmt::format(
              R"(cannot change the name, the primary key or these columns of "{}" because {} depends on them)",
              input.name, describe(editor, *view)),
          "Drop or replace that first."});
    }
  }
}

void carry_out(const InstallView& statement, Editor& editor) {
  Definitions edited = *editor.definitions();
  statement.edit(edited);
  const bool is_new =
      edited.tables.contains(statement.id) && !editor.definitions()->tables.contains(statement.id);
  if (is_new)
    std::ignore = editor.check_free(editor.place(
        {edited.tables.at(statement.id)->schema, edited.tables.at(statement.id)->name}));
  editor.change([&](Definitions& all) { all = edited; });
  if (!edited.tables.contains(statement.id)) return;
  Table table = *edited.tables.at(statement.id);
  if (is_new) claim_name(editor, table);
  if (is_new && statement.publishes) table.published_as = begin_publishing(editor, table);
  editor.put(std::move(table));
}

}  // namespace weir::ddl
