#pragma once

#include <span>

#include "cli/commands.hpp"
#include "cli/discovery.hpp"
#include "cli/sql_connection.hpp"
#include "files/source.hpp"

/// The ways in which `weir produce` gets its sources into a stream.
namespace weir::cli {

/// A stream as the server has it.
struct StreamFacts {
  /// Empty if its columns are inferred.
  std::string format;
  int32_t partition_count = 0;
};

/// Nothing if there is no such stream.
[[nodiscard]] Result<std::optional<StreamFacts>> find_stream(SqlConnection& connection,
                                                             const std::string& stream);

struct Load {
  const ServerDescription& server;
  const ProduceOptions& options;
  std::span<const files::Source> sources;
};

/// Lines or JSON values, of which those that were acknowledged stay whatever happens.
[[nodiscard]] Status load_through_kafka(const Load& load);
/// JSON values into a stream that exists, in one transaction or, from a pipe that stays open, in
/// one for each burst.
[[nodiscard]] Status load_through_copy(const Load& load, SqlConnection& connection);
/// In one transaction, into a stream that this creates if need be.
[[nodiscard]] Status load_tables(const Load& load, SqlConnection& connection);

constexpr std::string_view no_records = "the input has no records, so nothing was stored";

/// Says so after the cause, unless the outcome is unknown.
[[nodiscard]] Status nothing_stored(const Error& cause);

}  // namespace weir::cli
