#include "sql/catching_up.hpp"

#include "dialect/lexer.hpp"
#include "sql/mentions.hpp"
#include "sql/workspace.hpp"
#include "sql_streams/table_names.hpp"
#include "workflows/service.hpp"

namespace weir::sql {
namespace {

constexpr std::chrono::seconds max_read_wait(10);
constexpr std::chrono::seconds max_definition_wait(2);

using Matters = std::function<bool(tables::RelationId)>;

bool must_wait(Workspace& workspace) {
  const workflows::Service* workflows = workspace.engine().services().workflows;
  return workflows != nullptr && !workflows->is_idle() && !workspace.settings().allows_stale() &&
         !workspace.tables().has_joined();
}

Outcome<void> await_workflows(Workspace& workspace, const Matters& matters,
                              std::chrono::seconds timeout) {
  Outcome<void> outcome = workspace.engine().services().workflows->await(
      workspace.caller().tenant, matters, timeout, [&] { return !workspace.cancel().check(); });
  if (!outcome) WEIR_TRY(workspace.cancel().check());
  return outcome;
}

bool mentions_view(const Workspace& workspace, const Mentions& mentions) {
  const sql_streams::TableNames names(workspace.engine().streams(), workspace.caller());
  return std::ranges::any_of(names.schemas_with_views(), [&](const std::string& schema) {
    return std::ranges::any_of(names.views(schema),
                               [&](const auto& view) { return mentions.has(view.table); });
  });
}

/// Whether a write to something that is mentioned may go on to other tables.
bool may_spread(const tables::Definitions& definitions, const Matters& is_mentioned) {
  return std::ranges::any_of(definitions.triggers,
                             [&](const auto& entry) {
                               return entry.second->source && is_mentioned(*entry.second->source);
                             }) ||
         std::ranges::any_of(definitions.tables, [&](const auto& entry) {
           const tables::Table& table = *entry.second;
           if (table.window) return is_mentioned({true, table.window->stream.value});
           return std::ranges::any_of(table.foreign_keys, [&](const tables::ForeignKey& key) {
             return is_mentioned(table.relation()) || is_mentioned({false, key.parent.value});
           });
         });
}

}  // namespace

Outcome<void> catch_up(Workspace& workspace, std::string_view text, Purpose purpose) {
  if (!must_wait(workspace)) return {};
  const Mentions mentions(text);
  const tables::DefinitionsHandle definitions = workspace.tables().definitions();
  const Matters is_mentioned = [&](tables::RelationId relation) {
    if (relation.is_stream) {
      const auto stream =
          workspace.engine().streams().find(workspace.caller(), StreamId(relation.value));
      return stream && mentions.has_topic(stream->name);
    }
    const auto table = definitions->tables.find(tables::ObjectId(relation.value));
    return table != definitions->tables.end() && mentions.has(table->second->name);
  };
  // Its snapshot will then serve the statements that follow.
  const bool may_join =
      !workspace.is_alone() && (mentions.has_table(*definitions) ||
                                workspace.settings().repeats_reads() || purpose == Purpose::write);
  const bool may_touch_anything =
      may_join || Lexer(text).next().is("do") || mentions.has_routine(*definitions) ||
      mentions_view(workspace, mentions) ||
      (purpose == Purpose::write && may_spread(*definitions, is_mentioned));
  return await_workflows(
      workspace, [&](tables::RelationId id) { return may_touch_anything || is_mentioned(id); },
      max_read_wait);
}

void catch_up_briefly(Workspace& workspace) {
  if (!must_wait(workspace)) return;
  std::ignore =
      await_workflows(workspace, [](tables::RelationId) { return true; }, max_definition_wait);
}

}  // namespace weir::sql
