#pragma once

#include "ddl/editor.hpp"

/// What a table has in the catalog of streams: a claim to its name, and perhaps a stream that
/// publishes it. No transaction covers the catalog. So these are made before the commit, and are
/// removed when a transaction that has touched them ends, if no table has them then. All block.
namespace weir::ddl {

/// Raises 42P07 if a stream or a view has the name.
void claim_name(Editor& editor, const Table& table);
/// For a table that is about to lose its name.
void release_name(Editor& editor, const Table& table);

/// Gives a stream with no rows in it, for a table that is not published.
[[nodiscard]] StreamId begin_publishing(Editor& editor, const Table& table);
void end_publishing(Editor& editor, const Table& table, bool is_dropped);

}  // namespace weir::ddl
