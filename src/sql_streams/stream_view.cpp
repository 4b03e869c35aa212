#include "sql_streams/stream_view.hpp"

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>

namespace weir::sql_streams {
namespace {

constexpr int max_expansions = 5000;

class StreamView final : public duckdb::ViewCatalogEntry {
 public:
  StreamView(duckdb::ClientContext& context, duckdb::SchemaCatalogEntry& parent,
             duckdb::CreateViewInfo& info, StoredView stored)
      : ViewCatalogEntry(parent.ParentCatalog(), parent, info),
        context_(context),
        stored_(std::move(stored)) {}

  const duckdb::SelectStatement& GetQuery() override {
    const std::scoped_lock lock(mutex_);
    // Views that each read the last one twice double the work of binding, which nothing else stops.
    if (context_.IsInterrupted()) throw duckdb::InterruptException();
    if (++expansions_ > max_expansions) {
      throw duckdb::BinderException("the statement reads view %s over %d times", name,
                                    max_expansions);
    }
    if (!query)
      query = context_.registered_state->Get<ViewParser>(ViewParser::key)->parse(context_, stored_);
    return *query;
  }

  /// Only listings call this. A view whose stream has gone is listed without columns.
  void BindView(duckdb::ClientContext& context, duckdb::BindViewAction action) override {
    try {
      ViewCatalogEntry::BindView(context, action);
    } catch (const std::exception&) {
      if (context.IsInterrupted()) throw;
      UpdateBinding({}, {});
    }
  }

  /// What PostgreSQL's catalog shows of a view.
  [[nodiscard]] std::string ToSQL() const override { return stored_.query; }

 private:
  duckdb::ClientContext& context_;
  const StoredView stored_;
  std::mutex mutex_;
  int expansions_ = 0;
};

}  // namespace

std::unique_ptr<duckdb::CatalogEntry> make_view_entry(duckdb::ClientContext& context,
                                                      duckdb::SchemaCatalogEntry& parent,
                                                      const NamedView& named) {
  std::optional<StoredView> stored = StoredView::decode(named.view->text);
  if (!stored) throw duckdb::IOException("view %s was made by a newer Weir", named.view->name);
  duckdb::CreateViewInfo info(parent, named.table);
  info.aliases.assign(stored->column_names.begin(), stored->column_names.end());
  info.sql = stored->query;
  auto entry = std::make_unique<StreamView>(context, parent, info, std::move(*stored));
  // The same in every statement, and clear of DuckDB's ids and those of schemas and streams.
  entry->oid = uint32_t{1} << 28 | crc32c(named.view->name) >> 4;
  return entry;
}

}  // namespace weir::sql_streams
