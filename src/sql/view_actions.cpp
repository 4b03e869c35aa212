#include "sql/view_actions.hpp"

#include <fmt/format.h>

#include <set>

#include "base/log.hpp"
#include "catalog/catalog.hpp"
#include "ddl/statement.hpp"
#include "dialect/lexer.hpp"
#include "sql/materialized_views.hpp"
#include "sql/stream_definition.hpp"
#include "sql/stream_lookup.hpp"
#include "sql_streams/stored_view.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/table_names.hpp"
#include "tables/definitions.hpp"

namespace weir::sql {
namespace {

using streams::Object;
using streams::ObjectHandle;

constexpr size_t max_view_name_bytes = 249;

/// Stores and erases one caller's objects.
struct ObjectStore {
  [[nodiscard]] Status put(const Object& object, bool replaces) const {
    return streams->runtime().await<Status>(
        [&](auto done) { streams->define(caller, object, replaces, std::move(done)); });
  }
  [[nodiscard]] Status erase(const Object& object) const {
    return streams->runtime().await<Status>(
        [&](auto done) { streams->undefine(caller, object.kind, object.name, std::move(done)); });
  }

  /// Puts `before` back, or nothing if it is null, unless somebody has replaced `made` meanwhile.
  void revert(const Object& made, const ObjectHandle& before) const {
    const ObjectHandle now = streams->find(caller, made.kind, made.name);
    if (now && now->text == made.text) report(before ? put(*before, true) : erase(made));
  }
  static void report(const Status& status) {
    if (!status) log::warning("cannot roll back a definition", {{"error", status.error().message}});
  }

  streams::Streams* streams;
  Caller caller;
};

Outcome<std::vector<Column>> describe_text(Runner& runner, std::string text) {
  auto columns =
      Query::parse(std::move(text))
          .and_then([&](const Query& query) -> Outcome<std::vector<Column>> {
            if (query.parameter_count == 0) return runner.describe(query, {});
            return refuse(Condition::undefined_parameter, "a view cannot have parameters");
          });
  if (!columns) columns.error().position = 0;
  return columns;
}

/// Refuses if a materialized view or a derived stream goes through the view.
Outcome<void> check_unneeded(const ActionContext& context, const Object& view,
                             std::string_view action) {
  const tables::DefinitionsHandle definitions = context.tables.definitions();
  for (const auto& [id, reader] : definitions->views) {
    if (!std::ranges::contains(reader->plain_views, view.name)) continue;
    return refuse(Condition::dependent_objects_still_exist,
                  R"(cannot {} view "{}" because {} depends on it)", action, view.name,
                  reader->target ? "a derived stream"
                                 : "materialized view " + definitions->tables.at(id)->name);
  }
  return {};
}

Outcome<void> check_view_columns(const CreateView& statement, Runner& runner) {
  // As a subquery it can only be a query, and alone it shows the names that are there twice.
  WEIR_LET(columns, describe_text(runner, statement.query));
  WEIR_TRY(describe_text(runner, "SELECT * FROM (" + statement.query + ")"));
  if (statement.column_names.size() > columns.size()) {
    return refuse(Condition::syntax_error, "CREATE VIEW specifies more column names than columns");
  }
  std::set<std::string> names;
  for (size_t index = 0; index < columns.size(); ++index) {
    const std::string& name =
        index < statement.column_names.size() ? statement.column_names[index] : columns[index].name;
    if (names.insert(to_lower(name)).second) continue;
    return refuse(Condition::duplicate_column, R"(column "{}" specified more than once)", name);
  }
  return {};
}

}  // namespace

Outcome<StatementEffects> carry_out(const CreateView& statement, const ActionContext& context) {
  const StreamLookup lookup(context);
  WEIR_LET(placed, lookup.place(statement.name));
  const ObjectHandle before = lookup.find_view(placed);
  const bool is_taken = lookup.resolve(placed).live || lookup.names_table(placed);
  if (is_taken && statement.replaces) {
    return refuse(Condition::wrong_object_type, R"("{}" is not a view)", spelled(statement.name));
  }
  if (is_taken || (before && !statement.replaces)) {
    const std::string message =
        fmt::format(R"(relation "{}" already exists)", spelled(statement.name));
    if (statement.if_not_exists) return StatementEffects{{message + ", skipping"}};
    return std::unexpected(Failure{Condition::duplicate_table, message});
  }
  const sql_streams::StoredView stored{context.settings.search_path(), statement.column_names,
                                       statement.query};
  const Object view{Object::Kind::view, before ? before->name : StreamLookup::catalog_name(placed),
                    stored.encode()};
  if (placed.table.text.empty() || view.name.size() > max_view_name_bytes) {
    return refuse(Condition::invalid_name, "a view's name must have 1 to {} bytes",
                  max_view_name_bytes);
  }
  if (before) WEIR_TRY(check_unneeded(context, *before, "replace"));
  WEIR_TRY(check_view_columns(statement, context.runner));
  const ObjectStore store{&context.engine.streams(), context.caller};
  WEIR_TRY(store.put(view, statement.replaces).transform_error(to_failure));
  StatementEffects effects{.undo = [store, view, before] { store.revert(view, before); }};
  // Only now can it be seen whether the view reads itself.
  const auto read =
      describe_text(context.runner, fmt::format("SELECT * FROM {}.{}.{}", database_name,
                                                default_schema, sql::quoted(view.name, '"')));
  if (read) return effects;
  effects.undo();
  return std::unexpected(read.error());
}

Outcome<StatementEffects> carry_out(const DropView& statement, const ActionContext& context) {
  const StreamLookup lookup(context);
  StatementEffects effects;
  std::map<std::string, ObjectHandle> chosen;
  for (const StreamName& name : statement.names) {
    const std::string missing = fmt::format(R"(view "{}" does not exist)", spelled(name));
    if (const ObjectHandle view = lookup.find_view(name)) {
      WEIR_TRY(check_unneeded(context, *view, "drop"));
      chosen.emplace(view->name, view);
    } else if (lookup.names_table(name) || lookup.resolve(name).live) {
      return refuse(Condition::wrong_object_type, R"("{}" is not a view; use DROP {})",
                    spelled(name),
                    find_materialized(name, context) ? "MATERIALIZED VIEW"
                    : lookup.names_table(name)       ? "TABLE"
                                                     : "STREAM");
    } else if (statement.if_exists) {
      effects.notices.push_back(missing + ", skipping");
    } else {
      return std::unexpected(Failure{Condition::undefined_table, missing});
    }
  }
  const ObjectStore store{&context.engine.streams(), context.caller};
  for (const auto& [name, view] : chosen) WEIR_TRY(store.erase(*view).transform_error(to_failure));
  effects.undo = [store, chosen] {
    for (const auto& [name, view] : chosen) ObjectStore::report(store.put(*view, false));
  };
  return effects;
}

Outcome<StatementEffects> carry_out(const CreateSchema& statement, const ActionContext& context) {
  const StreamLookup lookup(context);
  const ObjectStore store{&context.engine.streams(), context.caller};
  if (const auto found = lookup.find_schema(statement.name)) {
    const std::string message = fmt::format(R"(schema "{}" already exists)", *found);
    if (statement.if_not_exists) return StatementEffects{{message + ", skipping"}};
    return std::unexpected(Failure{Condition::duplicate_schema, message});
  }
  WEIR_TRY(lookup.place({.schema = statement.name}));
  WEIR_TRY(catalog::check_stream_name(statement.name.text).transform_error([](Error error) {
    error.message = "a schema's name starts those of its streams, and " + error.message;
    return to_failure(error);
  }));
  const Object schema{Object::Kind::schema, statement.name.text};
  WEIR_TRY(store.put(schema, true).transform_error(to_failure));
  return StatementEffects{.undo = [store, schema] { store.revert(schema, nullptr); }};
}

Outcome<StatementEffects> carry_out(const DropSchema& statement, const ActionContext& context) {
  streams::Streams& streams = context.engine.streams();
  const std::optional<std::string> name = StreamLookup(context).find_schema(statement.name);
  if (!name) {
    const std::string message =
        fmt::format(R"(schema "{:.249}" does not exist)", statement.name.text);
    if (statement.if_exists) return StatementEffects{{message + ", skipping"}};
    return std::unexpected(Failure{Condition::invalid_schema_name, message});
  }
  if (*name == default_schema) {
    return refuse(Condition::dependent_objects_still_exist, R"(schema "{}" cannot be dropped)",
                  *name);
  }
  const sql_streams::TableNames names(streams, context.caller);
  auto held = names.tables(*name);
  // These go with their tables.
  std::erase_if(held, [](const auto& named) { return named.stream->config.is_published; });
  const auto views = names.views(*name);
  if (!statement.cascades && !(held.empty() && views.empty())) {
    return std::unexpected(Failure{
        .condition = Condition::dependent_objects_still_exist,
        .message =
            fmt::format(R"(cannot drop schema "{}" because it holds {} streams and {} views)",
                        *name, held.size(), views.size()),
        .hint = "Use DROP SCHEMA ... CASCADE to drop them too."});
  }
  const tables::DefinitionsHandle defined = context.tables.definitions();
  if (!defined->tables.empty() || !defined->views.empty() || !defined->routines.empty() ||
      !defined->sequences.empty())
    WEIR_TRY(context.tables.define(*ddl::drop_contents(*name, statement.cascades), true));
  const ObjectStore store{&streams, context.caller};
  StatementEffects effects;
  for (const auto& [table, view] : views) WEIR_TRY(check_unneeded(context, *view, "drop"));
  for (const auto& [table, view] : views) {
    WEIR_TRY(store.erase(*view).transform_error(to_failure));
    effects.notices.push_back("drop cascades to view " + view->name);
  }
  for (const auto& [table, stream] : held) {
    WEIR_TRY(drop_stream(context.engine.services(), context.caller, *stream, false)
                 .transform_error(to_failure));
    effects.notices.push_back("drop cascades to stream " + stream->name);
  }
  if (const ObjectHandle schema = streams.find(context.caller, Object::Kind::schema, *name)) {
    WEIR_TRY(store.erase(*schema).transform_error(to_failure));
  }
  return effects;
}

}  // namespace weir::sql
