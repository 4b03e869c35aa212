#pragma once

#include <duckdb/catalog/catalog_entry.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/parser/statement/select_statement.hpp>

#include "sql_streams/stored_view.hpp"
#include "sql_streams/table_names.hpp"

namespace weir::sql_streams {

/// Gives a view's query Weir's dialect, which is the business of the layer above. Each connection
/// that reads views has one under `key`.
struct ViewParser : duckdb::ClientContextState {
  static constexpr const char* key = "weir_view_parser";

  /// Called while a statement is bound. Throws what it refuses.
  [[nodiscard]] virtual duckdb::unique_ptr<duckdb::SelectStatement> parse(
      duckdb::ClientContext& context, const StoredView& view) = 0;
};

/// An entry for one statement. The query is parsed when it is first needed.
[[nodiscard]] std::unique_ptr<duckdb::CatalogEntry> make_view_entry(
    duckdb::ClientContext& context, duckdb::SchemaCatalogEntry& parent, const NamedView& named);

}  // namespace weir::sql_streams
