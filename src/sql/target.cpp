#include "sql/target.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "sql/stream_lookup.hpp"
#include "sql/workspace.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/stream_table.hpp"

namespace weir::sql {
namespace {

/// A session that writes more streams than this looks some of them up again.
constexpr size_t max_known_targets = 64;

bool is_same_side(const typing::Side& left, const typing::Side& right) {
  return left.definition == right.definition && left.id == right.id;
}

Outcome<const sql_streams::StreamTable*> look_up(duckdb::ClientContext& context,
                                                 const StreamName& written) {
  const StreamName name = without_topic(written);
  const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::TABLE_ENTRY, name.table.text);
  const auto entry = duckdb::Catalog::GetEntry(context, name.schema ? database_name : "",
                                               name.schema ? name.schema->text : "", lookup,
                                               duckdb::OnEntryNotFound::RETURN_NULL);
  const auto* table = dynamic_cast<const sql_streams::StreamTable*>(entry.get());
  if (entry && table == nullptr) {
    return refuse(Condition::wrong_object_type, R"(cannot write to "{}": it is not a stream)",
                  entry->name);
  }
  if (table != nullptr &&
      (!written.is_topic || table->source().stream->name == written.table.text)) {
    return table;
  }
  return std::unexpected(Failure{Condition::undefined_table,
                                 R"(stream ")" + spelled(written) + R"(" does not exist)",
                                 "CREATE STREAM makes one, and weir_streams lists them."});
}

Outcome<void> describe_table(const sql_streams::StreamTable& table, const StreamName& name,
                             Target& target) {
  WEIR_LET(described, target_of(table));
  static_cast<StreamTarget&>(target) = std::move(described);
  const std::vector<std::string> schemas =
      name.schema ? std::vector{name.schema->text} : target.settings.search_path();
  target.has_exact_name = name.is_topic || (table.name == name.table.text && !schemas.empty() &&
                                            table.schema.name == schemas.front());
  return {};
}

}  // namespace

bool Target::is_current(const Workspace& workspace) const {
  if (settings != workspace.settings()) return false;
  streams::Streams& streams = workspace.engine().streams();
  if (streams.find(workspace.caller(), stream->name) != stream) return false;
  if (epoch == workspace.epoch()) return true;
  if (is_inferred() || !has_exact_name) return false;
  const Result<typing::Layout> now = typing::layout_of(streams, *layout.registry, *stream);
  return now && is_same_side(now->key, layout.key) && is_same_side(now->value, layout.value);
}

Outcome<std::shared_ptr<const Target>> find_target(Workspace& workspace,
                                                   const Destination& destination) {
  const StreamName& name = destination.stream;
  auto& known = workspace.known_targets();
  if (known.size() > max_known_targets) known.clear();
  std::shared_ptr<const Target>& kept =
      known[(name.schema ? sql::quoted(name.schema->text, '"') : "") +
            sql::quoted(name.table.text, name.is_topic ? '\'' : '"')];
  // The transaction's own rows may have added to the columns that a statement leaves unnamed.
  if (kept && kept->is_current(workspace) &&
      !(kept->is_inferred() && destination.columns.empty())) {
    return kept;
  }
  auto target = std::make_shared<Target>();
  target->settings = workspace.settings();
  target->epoch = workspace.epoch();
  WEIR_LET(runner, workspace.borrow_reader());
  WEIR_TRY(runner->within([&](duckdb::ClientContext& context) -> Outcome<void> {
    WEIR_LET(table, look_up(context, name));
    return describe_table(*table, name, *target);
  }));
  kept = std::move(target);
  return kept;
}

}  // namespace weir::sql
