#include "sql/stream_actions.hpp"

#include <fmt/format.h>

#include <map>

#include "ddl/statement.hpp"
#include "sql/materialized_views.hpp"
#include "sql/stream_definition.hpp"
#include "sql/stream_lookup.hpp"
#include "sql/upkeep.hpp"
#include "sql/view_actions.hpp"
#include "tables/definitions.hpp"

namespace weir::sql {
namespace {

using streams::StreamHandle;

class Actions {
 public:
  explicit Actions(const ActionContext& context) : context_(context) {}

  template <typename Definition>
  Outcome<StatementEffects> operator()(const Definition& statement) const {
    return carry_out(statement, context_);
  }

  Outcome<StatementEffects> operator()(const CreateStream& statement) const {
    return statement.query.text.empty() ? carry_out(statement, context_)
                                        : create_derived_stream(statement, context_);
  }

  Outcome<StatementEffects> operator()(const Vacuum& statement) const {
    std::vector<StreamHandle> chosen;
    for (const StreamName& name : statement.names) {
      WEIR_LET(stream, stream_or_table(name));
      // Tables have no files of their own, and nothing to do in a plain vacuum.
      if (stream || statement.is_full) chosen.push_back(stream);
    }
    if (statement.names.empty()) chosen.emplace_back(nullptr);
    for (const StreamHandle& stream : chosen) {
      WEIR_TRY(statement.is_full ? vacuum_fully(context_, stream) : vacuum(context_, stream));
    }
    return {};
  }

  Outcome<StatementEffects> operator()(const Analyze& statement) const {
    for (const StreamName& name : statement.names) WEIR_TRY(stream_or_table(name));
    return {};
  }

  Outcome<StatementEffects> operator()(const Checkpoint& /*statement*/) const {
    WEIR_TRY(checkpoint(context_));
    return {};
  }

  Outcome<StatementEffects> operator()(const DropStream& statement) const {
    std::vector<std::string> notices;
    std::map<StreamId, StreamHandle> chosen;
    for (const StreamName& name : statement.names) {
      const StreamLookup::Target target = lookup_.resolve(name, statement.purges);
      if (statement.purges && target.live && target.dropped) {
        notices.push_back(
            fmt::format(R"(an earlier stream "{}" can still be restored)", spelled(name)));
      }
      if (const auto& stream = target.live || !statement.purges ? target.live : target.dropped) {
        chosen.emplace(stream->id, stream);
      } else if (statement.if_exists) {
        notices.push_back(fmt::format(R"(stream "{}" does not exist, skipping)", spelled(name)));
      } else {
        return StreamLookup::missing(name, target);
      }
    }
    std::vector<StreamId> watched;
    for (const auto& [id, stream] : chosen) {
      const tables::DefinitionsHandle defined = context_.tables.definitions();
      if (defined->is_watched(id) || defined->view_into(id) ||
          !defined->views_on({true, id.value}).empty())
        watched.push_back(id);
    }
    if (!watched.empty())
      WEIR_TRY(context_.tables.define(*ddl::drop_listeners(watched, statement.cascades), true));
    for (const auto& [id, stream] : chosen) {
      const Status removed =
          drop_stream(context_.engine.services(), caller_, *stream, statement.purges);
      // Another client may have dropped it meanwhile.
      if (!removed && statement.if_exists && removed.error().code == ErrorCode::unknown_stream) {
        continue;
      }
      WEIR_TRY(removed.transform_error(to_failure));
    }
    return StatementEffects{std::move(notices)};
  }

  Outcome<StatementEffects> operator()(const PurgeStream& statement) const {
    const StreamLookup::Target target = lookup_.resolve(statement.name, true);
    if (!target.dropped) {
      return refuse(Condition::undefined_table, R"(there is no dropped stream "{}" to purge)",
                    spelled(statement.name));
    }
    WEIR_TRY(drop_stream(context_.engine.services(), caller_, *target.dropped, true)
                 .transform_error(to_failure));
    return {};
  }

  Outcome<StatementEffects> operator()(const UndropStream& statement) const {
    const StreamLookup::Target target = lookup_.resolve(statement.name);
    if (!target.dropped) {
      return refuse(target.live ? Condition::duplicate_table : Condition::undefined_table,
                    R"(there is no dropped stream "{}" to restore)", spelled(statement.name));
    }
    const auto restored = streams_.runtime().await<Result<StreamHandle>>(
        [&](auto done) { streams_.restore(caller_, target.dropped->name, std::move(done)); });
    WEIR_LET(stream, restored.transform_error(to_failure));
    if (const Status listed = register_again(context_.engine.services(), caller_, *stream);
        !listed) {
      return StatementEffects{{"its schema is not in the registry: " + listed.error().message}};
    }
    return {};
  }

 private:
  /// Null for a table.
  [[nodiscard]] Outcome<StreamHandle> stream_or_table(const StreamName& name) const {
    const StreamLookup::Target target = lookup_.resolve(name);
    if (!target.live && !lookup_.names_table(name)) return StreamLookup::missing(name, target);
    return target.live;
  }

  const ActionContext& context_;
  streams::Streams& streams_ = context_.engine.streams();
  const Caller& caller_ = context_.caller;
  StreamLookup lookup_{context_};
};

Outcome<void> check_may_define(const ActionContext& context, std::string_view tag) {
  if (context.settings.is_read_only()) {
    return refuse(Condition::read_only_sql_transaction,
                  "cannot execute {} in a read-only transaction", tag);
  }
  return context.cancel.check();
}

}  // namespace

Outcome<StatementEffects> run_stream_statement(const StreamStatement& statement,
                                               const ActionContext& context) {
  if (!std::holds_alternative<Vacuum>(statement) &&
      !std::holds_alternative<Checkpoint>(statement) && !std::holds_alternative<Analyze>(statement))
    WEIR_TRY(check_may_define(context, tag_of(statement)));
  return std::visit(Actions(context), statement);
}

}  // namespace weir::sql
