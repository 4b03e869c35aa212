#pragma once

#include "ddl/editor.hpp"

namespace weir::ddl {

/// As in `materialized view totals` or `the query of stream big_orders`.
[[nodiscard]] std::string describe(const Editor& editor, const tables::View& view);

/// Raises 2BP01 if a table has lost something that a view reads.
void check_views_hold(const Editor& editor);

}  // namespace weir::ddl
