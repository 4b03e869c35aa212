#pragma once

#include "ddl/editor.hpp"

namespace weir::ddl {

/// Raises unless the reference fits just one. With `if_exists` it may give null.
[[nodiscard]] TriggerHandle find_trigger(const Editor& editor, const Reference& reference,
                                         bool if_exists = false);
/// Those that have the column in UPDATE OF or WHEN.
[[nodiscard]] std::vector<TriggerHandle> triggers_using(const Definitions& all, const Table& table,
                                                        size_t column);
/// As in `trigger audit on table orders`.
[[nodiscard]] std::string describe(const Editor& editor, const Trigger& trigger);

void rename_trigger(Editor& editor, Trigger trigger, const std::string& name);
/// Pauses, resumes or restarts it.
void steer_trigger(Editor& editor, Trigger trigger, Alter::Action action);

/// Raises what would make it fail or could not be run, unless its stream has been dropped.
void check_trigger(Editor& editor, const TriggerHandle& trigger);
/// Checks the triggers that may reach tables or routines of these names. It raises only what no
/// workflow can do. Of the rest it warns, since a later statement may mend it.
void check_triggers_reaching(Editor& editor, const std::set<std::string>& names);

/// For a stream that is to get a trigger or a window. If it has no schema, the definitions keep the
/// columns that are inferred now.
[[nodiscard]] row_plans::Relation watch_stream(Editor& editor, StreamId stream);

}  // namespace weir::ddl
