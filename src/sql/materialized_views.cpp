#include "sql/materialized_views.hpp"

#include <fmt/format.h>

#include "ddl/statement.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "sql/stream_definition.hpp"
#include "sql/stream_lookup.hpp"
#include "sql/stream_options.hpp"
#include "sql/table_transaction.hpp"
#include "typing/layout.hpp"
#include "views/service.hpp"
#include "workflows/service.hpp"

namespace weir::sql {
namespace {

constexpr size_t max_materialized_name_bytes = 63;
constexpr std::chrono::seconds max_trigger_wait(10);

std::string as_folded(const StreamName::Part& part) {
  return part.is_quoted ? part.text : to_lower(part.text);
}

tables::TableHandle find_table_named(const StreamName& name, const ActionContext& context) {
  const tables::DefinitionsHandle definitions = context.tables.definitions();
  for (const std::string& schema :
       name.schema ? std::vector{as_folded(*name.schema)} : context.settings.search_path()) {
    tables::TableHandle table = definitions->find_table(schema, as_folded(name.table));
    if (table && table->name == as_folded(name.table)) return table;
  }
  return nullptr;
}

/// Gives `work` the service and its way to see a cancel, once the triggers have had their turn.
Outcome<void> with_views(
    const ActionContext& context, std::string_view tag,
    const std::function<void(views::Service&, const views::Service::CheckCancel&)>& work) {
  const Services& services = context.engine.services();
  if (services.views == nullptr)
    return refuse(Condition::feature_not_supported, "this server has no materialized views");
  if (context.tables.has_joined()) {
    return std::unexpected(
        Failure{Condition::active_sql_transaction,
                fmt::format("{} cannot run in a transaction that has used tables", tag),
                "Send it by itself, or put COMMIT before it."});
  }
  std::ignore = services.workflows->await(
      context.caller.tenant, [](tables::RelationId) { return true; }, max_trigger_wait,
      [&] { return !context.cancel.check(); });
  Outcome<void> outcome =
      catching([&] { work(*services.views, [&] { or_raise(context.cancel.check()); }); });
  if (!outcome) outcome.error().position = 0;
  return outcome;
}

views::Creation creation_of(const ViewQuery& query, const StreamName& placed,
                            const ActionContext& context) {
  return {.schema = placed.schema ? placed.schema->text : "public",
          .name = as_folded(placed.table),
          .query = query.text,
          .search_path = context.settings.search_path(),
          .time_zone = context.settings.time_zone(),
          .emits_on_close = query.emits_on_close};
}

void build_view(views::Service& service, const views::Creation& creation,
                const ActionContext& context, const views::Service::CheckCancel& check_cancel) {
  service.create(
      context.caller, creation, check_cancel, [&](const views::Edit& edit, tables::ObjectId id) {
        or_raise(context.tables.define(*ddl::install_view(id, edit, creation.publishes), true));
      });
}

Outcome<void> apply_view_options(const CreateMaterializedView& statement, Runner& runner,
                                 views::Creation& creation) {
  for (const StreamOption& option : statement.options) {
    if (option.name == "refresh") {
      WEIR_LET(period, read_period(option, runner));
      constexpr std::chrono::milliseconds century = std::chrono::years(100);
      creation.interval =
          period ? std::min(std::chrono::milliseconds(std::stoll(*period)), century) : century;
    } else if (option.name == "publish" || option.name == "force") {
      WEIR_LET(is_on, read_flag(option));
      (option.name == "publish" ? creation.publishes : creation.forces) = is_on;
    } else {
      return std::unexpected(Failure{Condition::invalid_parameter_value,
                                     fmt::format(R"(unrecognized option "{:.200}")", option.name),
                                     "The options are refresh, publish and force."});
    }
  }
  if (creation.interval.count() == 0 || !creation.emits_on_close) return {};
  return refuse(Condition::feature_not_supported,
                "a view with the option refresh cannot have EMIT ON WINDOW CLOSE");
}

}  // namespace

Outcome<tables::ViewHandle> find_materialized(const StreamName& name, const ActionContext& context,
                                              bool or_stream) {
  const tables::DefinitionsHandle definitions = context.tables.definitions();
  const StreamLookup lookup(context);
  const tables::TableHandle table = find_table_named(name, context);
  if (table && definitions->views.contains(table->id)) return definitions->views.at(table->id);
  const streams::StreamHandle stream = lookup.resolve(name).live;
  if (tables::ViewHandle own = stream && or_stream ? definitions->view_into(stream->id) : nullptr)
    return own;
  if (table || stream || lookup.find_view(name))
    return refuse(Condition::wrong_object_type, R"("{}" is not a materialized view)",
                  spelled(name));
  return refuse(Condition::undefined_table, R"(relation "{}" does not exist)", spelled(name));
}

Outcome<StatementEffects> carry_out(const CreateMaterializedView& statement,
                                    const ActionContext& context) {
  const StreamLookup lookup(context);
  WEIR_LET(placed, lookup.place(statement.name));
  views::Creation creation = creation_of(statement.query, placed, context);
  creation.column_names = statement.column_names;
  if (placed.is_topic || creation.name.empty() ||
      creation.name.size() > max_materialized_name_bytes)
    return refuse(Condition::invalid_name,
                  "a materialized view's name must be an identifier of 1 to {} bytes",
                  max_materialized_name_bytes);
  if (!lookup.find_schema(placed.schema.value()))
    return refuse(Condition::invalid_schema_name, R"(schema "{:.249}" does not exist)",
                  creation.schema);
  if (lookup.names_table(placed) || lookup.resolve(placed).live || lookup.find_view(placed)) {
    const std::string message =
        fmt::format(R"(relation "{}" already exists)", spelled(statement.name));
    if (statement.if_not_exists) return StatementEffects{{message + ", skipping"}};
    if (!statement.replaces) return std::unexpected(Failure{Condition::duplicate_table, message});
    WEIR_LET(former, find_materialized(placed, context));
    creation.replaced = former->id;
  }
  WEIR_TRY(apply_view_options(statement, context.runner, creation));
  WEIR_TRY(
      with_views(context, statement.tag, [&](views::Service& service, const auto& check_cancel) {
        build_view(service, creation, context, check_cancel);
      }));
  return {};
}

Outcome<StatementEffects> carry_out(const RefreshView& statement, const ActionContext& context) {
  WEIR_LET(view, find_materialized(statement.name, context));
  WEIR_TRY(
      with_views(context, statement.tag, [&](views::Service& service, const auto& check_cancel) {
        service.refresh(context.caller, view->id, statement.forces, check_cancel);
      }));
  return {};
}

Outcome<StatementEffects> create_derived_stream(const CreateStream& statement,
                                                const ActionContext& context) {
  const Services& services = context.engine.services();
  const StreamLookup lookup(context);
  WEIR_LET(placed, lookup.place(statement.name));
  views::Creation creation = creation_of(statement.query, placed, context);
  creation.is_for_stream = true;
  StatementEffects effects;
  WEIR_TRY(with_views(
      context, "CREATE STREAM ... AS", [&](views::Service& service, const auto& check_cancel) {
        CreateStream declared = statement;
        for (const rows::Field& column : service.describe(context.caller, creation))
          declared.columns.push_back({column.name, column.type.name});
        StatementEffects made = or_raise(carry_out(declared, context));
        effects.notices = std::move(made.notices);
        // IF NOT EXISTS has found one.
        if (!made.undo) return;
        try {
          const streams::StreamHandle stream =
              services.streams.find(context.caller, StreamLookup::catalog_name(placed));
          if (!stream) raise(refuse(Condition::undefined_table, "the stream has been dropped"));
          const typing::Layout layout =
              or_raise(typing::layout_of(services.streams, services.registry, *stream)
                           .transform_error(to_failure));
          for (const schema::Column& column : layout.value.definition->columns())
            creation.target_columns.push_back(
                {column.key, or_raise(rows::Type::parse(rows::Type::of(column.type).name))});
          creation.target = stream->id;
          build_view(service, creation, context, check_cancel);
        } catch (...) {
          made.undo();
          throw;
        }
      }));
  return effects;
}

}  // namespace weir::sql
