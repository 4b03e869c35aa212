#pragma once

#include "sql/cursor.hpp"
#include "sql/view_grammar.hpp"

namespace weir::sql {

class Workspace;

[[nodiscard]] Outcome<std::vector<Column>> describe_view_request(Workspace& workspace,
                                                                 const ViewRequest& request);

/// With `as_json`, each row of a subscription is one JSON object.
[[nodiscard]] Outcome<std::unique_ptr<Cursor>> start_view_request(Workspace& workspace,
                                                                  const ViewRequest& request,
                                                                  bool as_json = false);

}  // namespace weir::sql
