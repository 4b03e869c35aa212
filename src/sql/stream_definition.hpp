#pragma once

#include "catalog/stream.hpp"
#include "sql/stream_actions.hpp"

/// Changes to streams that the registry has to follow. All block.
namespace weir::sql {

[[nodiscard]] Outcome<StatementEffects> carry_out(const CreateStream& statement,
                                                  const ActionContext& context);
[[nodiscard]] Outcome<StatementEffects> carry_out(const AlterStream& statement,
                                                  const ActionContext& context);

/// A declared stream's subjects are soft-deleted with it.
[[nodiscard]] Status drop_stream(const Services& services, const Caller& caller,
                                 const catalog::Stream& stream, bool purges);
/// Gives a stream that has been restored its subjects back.
[[nodiscard]] Status register_again(const Services& services, const Caller& caller,
                                    const catalog::Stream& stream);

}  // namespace weir::sql
