#pragma once

#include "streams/streams.hpp"

/// Streams that publish a table's changes. Only the outbox appends to one, and only these calls
/// create, declare and remove it. Otherwise they are as the calls of `Streams`.
namespace weir::streams {

/// The stream is compacted, and may have the name of a table.
void create_published(Streams& streams, const Caller& caller, std::string name,
                      int32_t partition_count, Settings settings, DeclarationHandle declaration,
                      Callback<Result<StreamHandle>> done);
void declare_published(Streams& streams, const Caller& caller, StreamId id,
                       DeclarationHandle declaration, Callback<Status> done);
void purge_published(Streams& streams, const Caller& caller, StreamId id, Callback<Status> done);

/// `action` completes "cannot ... stream orders".
[[nodiscard]] Status check_not_published(const Stream& stream, std::string_view action);

/// What a client's change makes of a stream's config. It cannot begin publishing.
[[nodiscard]] Result<catalog::StreamConfig> reconfigure_for_client(
    const catalog::StreamConfig& from, const Reconfiguration& change);

/// `settings`, and those that every published stream has.
[[nodiscard]] Result<catalog::StreamConfig> published_config(Settings settings);

}  // namespace weir::streams
