#pragma once

#include "sql/stream_actions.hpp"
#include "tables/definitions.hpp"

/// The statements that build materialized views and derived streams. All block.
namespace weir::sql {

[[nodiscard]] Outcome<StatementEffects> carry_out(const CreateMaterializedView& statement,
                                                  const ActionContext& context);
[[nodiscard]] Outcome<StatementEffects> carry_out(const RefreshView& statement,
                                                  const ActionContext& context);
[[nodiscard]] Outcome<StatementEffects> create_derived_stream(const CreateStream& statement,
                                                              const ActionContext& context);

/// Fails unless the name is a materialized view's, or with `or_stream`, a derived stream's.
[[nodiscard]] Outcome<tables::ViewHandle> find_materialized(const StreamName& name,
                                                            const ActionContext& context,
                                                            bool or_stream = false);

}  // namespace weir::sql
