#pragma once

#include "sql/stream_actions.hpp"

/// The statements that make and drop views and schemas. All block.
namespace weir::sql {

[[nodiscard]] Outcome<StatementEffects> carry_out(const CreateView& statement,
                                                  const ActionContext& context);
[[nodiscard]] Outcome<StatementEffects> carry_out(const DropView& statement,
                                                  const ActionContext& context);
[[nodiscard]] Outcome<StatementEffects> carry_out(const CreateSchema& statement,
                                                  const ActionContext& context);
[[nodiscard]] Outcome<StatementEffects> carry_out(const DropSchema& statement,
                                                  const ActionContext& context);

}  // namespace weir::sql
