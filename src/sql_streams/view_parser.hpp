#pragma once

namespace duckdb {
class ClientContext;
}

namespace weir::sql {

/// Lets a connection read views.
void install_view_parser(duckdb::ClientContext& context);

}  // namespace weir::sql
