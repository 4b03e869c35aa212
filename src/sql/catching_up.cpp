#include "sql/catching_up.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "sql/mentions.hpp"
#include "sql/workspace.hpp"
#include "sql_streams/table_names.hpp"
#include "views/service.hpp"
#include "workflows/service.hpp"

namespace weir::sql {
namespace {

constexpr std::chrono::seconds max_read_wait(10);
constexpr std::chrono::seconds max_definition_wait(2);

using Matters = std::function<bool(tables::RelationId)>;

bool has_busy_triggers(const Workspace& workspace) {
  const workflows::Service* workflows = workspace.engine().services().workflows;
  return workflows != nullptr && !workflows->is_idle();
}

bool may_wait(Workspace& workspace) {
  return !workspace.settings().allows_stale() && !workspace.tables().has_joined();
}

/// Null if there are no views. It forgets the last statement's moment.
std::shared_ptr<const views::Concern> concern_of(Workspace& workspace) {
  views::Service* const service = workspace.engine().services().views;
  std::shared_ptr<const views::Concern> concern =
      service != nullptr ? service->concern(workspace.caller()) : nullptr;
  if (service != nullptr) workspace.tables().read_at(nullptr);
  return concern;
}

Outcome<void> await_workflows(Workspace& workspace, const Matters& matters,
                              std::chrono::seconds timeout) {
  Outcome<void> outcome = workspace.engine().services().workflows->await(
      workspace.caller().tenant, matters, timeout, [&] { return !workspace.cancel().check(); });
  if (!outcome) WEIR_TRY(workspace.cancel().check());
  return outcome;
}

/// Has the statement read at a moment that every view has reached, after the triggers.
Outcome<void> await_views(Workspace& workspace, const views::Concern& concern,
                          const Mentions& mentions, bool needs_cut, std::chrono::seconds timeout) {
  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  for (size_t relay = 0; relay <= concern.relay_count; ++relay) {
    WEIR_TRY(await_workflows(workspace, [](tables::RelationId) { return true; }, timeout));
    WEIR_LET(moment, catching([&] {
               return workspace.engine().services().views->await(
                   workspace.caller(), needs_cut,
                   [&](const tables::Table& view) { return mentions.has(view.name); }, deadline,
                   [&] { or_raise(workspace.cancel().check()); });
             }));
    workspace.tables().read_at(std::make_shared<views::Moment>(std::move(moment)));
  }
  return {};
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
  const std::shared_ptr<const views::Concern> concern = concern_of(workspace);
  if ((!concern && !has_busy_triggers(workspace)) || !may_wait(workspace)) return {};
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
  const bool may_read_anything =
      may_join || Lexer(text).next().is("do") || mentions_view(workspace, mentions);
  const bool calls_routine = mentions.has_routine(*definitions);
  // That listing waits briefly by itself, and must answer when the views do not.
  const bool is_listing = mentions.has("weir_views") && !mentions.has_table(*definitions);
  if (concern && (may_read_anything || (calls_routine && concern->is_in_routines) ||
                  (concern->has_triggers && purpose != Purpose::write && !is_listing) ||
                  std::ranges::any_of(concern->names, [&](const std::string& name) {
                    return mentions.has_topic(name);
                  }))) {
    return await_views(workspace, *concern, mentions,
                       purpose != Purpose::read_by_key || !workspace.is_alone(), max_read_wait);
  }
  const bool may_touch_anything =
      may_read_anything || calls_routine ||
      (purpose == Purpose::write && may_spread(*definitions, is_mentioned));
  return await_workflows(
      workspace, [&](tables::RelationId id) { return may_touch_anything || is_mentioned(id); },
      max_read_wait);
}

void catch_up_briefly(Workspace& workspace) {
  const std::shared_ptr<const views::Concern> concern = concern_of(workspace);
  if (!may_wait(workspace)) return;
  if (concern)
    return void(await_views(workspace, *concern, Mentions(""), true, max_definition_wait));
  if (!has_busy_triggers(workspace)) return;
  std::ignore =
      await_workflows(workspace, [](tables::RelationId) { return true; }, max_definition_wait);
}

}  // namespace weir::sql
