#pragma once

#include "pgwire/channel.hpp"
#include "sql/session.hpp"

/// The sub-protocol of COPY.
namespace weir::pgwire {

/// Runs `statement`, a COPY in either direction, up to its tag. Returns the number of rows.
[[nodiscard]] sql::Outcome<size_t> run_copy(Channel& channel, sql::Session& session,
                                            const sql::StatementHandle& statement);

}  // namespace weir::pgwire
