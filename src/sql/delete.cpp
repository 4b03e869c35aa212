#include "sql/delete.hpp"

#include <fmt/format.h>

#include "dialect/duckdb_errors.hpp"
#include "sql/query_cursor.hpp"
#include "sql/stream_lookup.hpp"
#include "sql/target.hpp"
#include "sql/upkeep.hpp"
#include "sql_streams/change_event.hpp"
#include "sql_streams/erasure_scan.hpp"
#include "sql_streams/erasure_set.hpp"
#include "views/service.hpp"

namespace weir::sql {
namespace {

using sql_streams::ErasureSet;

struct DeletePlan {
  streams::StreamHandle stream;
  ErasedStream described;
  Query matches;
};

Outcome<DeletePlan> plan_delete(Workspace& workspace, Runner& runner, const Delete& statement) {
  WEIR_LET(target, find_target(workspace, {statement.stream}));
  // A query takes a name in any case, which is too lenient for a statement that destroys data.
  const ActionContext context{workspace.engine(), runner,
                              workspace.caller(), workspace.settings(),
                              workspace.cancel(), workspace.tables()};
  const StreamLookup::Target named = StreamLookup(context).resolve(statement.stream);
  if (!named.live || named.live->id != target->stream->id) {
    return StreamLookup::missing(statement.stream, named);
  }
  const StreamName name = without_topic(statement.stream);
  ErasedStream described{.schema = name.schema ? name.schema->text : "",
                         .table = target->table,
                         .has_versions = sql_streams::has_versions(*target->stream),
                         .is_change_feed = target->is_change_feed};
  for (const TargetColumn& column : target->columns) {
    described.columns.insert(described.columns.end(), {column.name, column.input.key});
  }
  WEIR_LET(matches, query_of_matches(statement, described));
  return DeletePlan{target->stream, std::move(described), std::move(matches)};
}

void add_matches(ErasureSet& records, duckdb::DataChunk& chunk) {
  chunk.Flatten();
  const auto* partitions = duckdb::FlatVector::GetData<int32_t>(chunk.data[0]);
  const auto* offsets = duckdb::FlatVector::GetData<int64_t>(chunk.data[1]);
  const auto* as_rows = duckdb::FlatVector::GetData<bool>(chunk.data[2]);
  for (size_t row = 0; row < chunk.size(); ++row) {
    records.add(PartitionId(partitions[row]), Offset(offsets[row]), as_rows[row]);
  }
}

/// The table that the query has read, which was looked up after the plan was made.
sql_streams::StreamTable& table_read(duckdb::ClientContext& context, const DeletePlan& plan) {
  sql_streams::StreamTable* table = nullptr;
  context.RunFunctionInTransaction([&] {
    table = &sql_streams::find_erased_table(context, plan.described.schema, plan.described.table);
  });
  const streams::Stream& stream = *table->source().stream;
  if (stream.id != plan.stream->id ||
      sql_streams::has_versions(stream) != plan.described.has_versions ||
      table->shape().is_change_feed != plan.described.is_change_feed) {
    raise(refuse(Condition::serialization_failure,
                 R"(stream "{}" was changed as the DELETE began; run it again)", stream.name));
  }
  return *table;
}

/// Records that an open transaction has stored may be older versions of the erased ones, and would
/// take their place once it commits.
void check_none_can_surface(const sql_streams::Source& source, const ErasureSet& records) {
  for (const streams::OpenTransaction& open : *source.cut.undecided) {
    if (open.key.stream != source.stream->id ||
        !records.has_after(open.key.partition, open.first_offset))
      continue;
    raise(refuse(
        Condition::serialization_failure,
        R"(a transaction is open in partition {} of stream "{}", and may hold older versions of )"
        "the records to erase; nothing was erased, so run the DELETE again once it has ended",
        open.key.partition, source.stream->name));
  }
}

/// The runner must have started the plan's query.
Outcome<ErasureSet> find_records(Runner& runner, const DeletePlan& plan) {
  std::optional<ErasureSet> records;
  WEIR_TRY(runner.alongside([&](duckdb::ClientContext& context) { records.emplace(context); }));
  while (true) {
    WEIR_LET(chunk, runner.fetch_chunk());
    if (chunk == nullptr) break;
    WEIR_TRY(catching([&] { add_matches(*records, *chunk); }));
  }
  WEIR_TRY(runner.alongside([&](duckdb::ClientContext& context) {
    sql_streams::StreamTable& table = table_read(context, plan);
    records->complete(context, table);
    if (plan.described.has_versions) check_none_can_surface(table.source(), *records);
  }));
  return *std::move(records);
}

Outcome<void> erase_records(Workspace& workspace, const streams::StreamHandle& stream,
                            const ErasureSet& records) {
  streams::Streams& streams = workspace.engine().streams();
  WEIR_TRY(catching([&] {
    records.for_each_portion([&](std::vector<streams::Erasure> portion) {
      or_raise(workspace.cancel().check());
      or_raise(await_storage(workspace.cancel(), [&](Callback<Status> done) {
        return streams.erase(workspace.caller(), stream, std::move(portion), std::move(done));
      }));
    });
  }));
  // Even if nothing matched, since that may be the work of a DELETE that failed just here.
  return await_tier2(streams, workspace.cancel());
}

}  // namespace

Outcome<std::vector<Type>> infer_delete_parameters(Workspace& workspace,
                                                   const PreparedStatement& statement,
                                                   std::vector<std::optional<Type>> declared) {
  WEIR_LET(runner, workspace.borrow_reader());
  WEIR_LET(plan, plan_delete(workspace, *runner, std::get<Delete>(statement.body)));
  return statement.located(runner->infer_parameters(plan.matches, std::move(declared)));
}

Outcome<Completion> run_delete(Workspace& workspace, const PreparedStatement& statement,
                               std::span<const Argument> arguments) {
  WEIR_TRY(workspace.check_writable("DELETE"));
  WEIR_LET(runner, workspace.borrow_reader());
  WEIR_TRY(workspace.check_outside_block("DELETE"));
  WEIR_LET(plan, plan_delete(workspace, *runner, std::get<Delete>(statement.body)));
  WEIR_TRY(statement.located(runner->start(plan.matches, statement.parameter_types, arguments)));
  WEIR_LET(records, statement.located(find_records(*runner, plan)));
  finish_with_notices(workspace, *runner);

  const auto erase = [&] {
    Outcome<void> erased = erase_records(workspace, plan.stream, records);
    if (!erased)
      erased.error().hint = "Some of the records may have been erased. Run the DELETE again.";
    or_raise(erased);
  };
  views::Service* const views =
      records.row_count() > 0 ? workspace.engine().services().views : nullptr;
  WEIR_TRY(catching([&] {
    if (views == nullptr) return erase();
    const auto check_cancel = [&] { or_raise(workspace.cancel().check()); };
    for (std::string& notice :
         views->around_erasure(workspace.caller(), plan.stream->id, check_cancel, erase))
      workspace.notify(Condition::successful_completion, std::move(notice));
  }));
  if (records.kept_count() > 0) {
    workspace.notify(
        Condition::dependent_objects_still_exist,
        fmt::format(R"(stream "{}" keeps change events that match ({}), because current rows that )"
                    "do not match are made from them; delete those rows too, or repeat the DELETE "
                    "once later events have replaced or removed them",
                    plan.stream->name, records.kept_count()));
  }
  return Completion{fmt::format("DELETE {}", records.row_count())};
}

}  // namespace weir::sql
