#pragma once

#include "streams/streams.hpp"

/// The topics that Kafka's clients see: the caller's streams, and perhaps the offsets topic.
///
/// Clients take it for granted that the topic in which Kafka keeps groups' offsets exists. Weir
/// keeps them elsewhere, so the name belongs to an empty stream of the system tenant, which may be
/// described and assigned but not used. That is made only when a client asks for it, so that it
/// stays out of the way of those that subscribe to every topic. A caller's own stream of that name
/// hides it.
namespace weir::streams {

constexpr std::string_view offsets_topic_name = "__consumer_offsets";

/// Null if there is none.
[[nodiscard]] StreamHandle find_topic(const Streams& streams, const Caller& caller,
                                      std::string_view name);
[[nodiscard]] StreamHandle find_topic(const Streams& streams, const Caller& caller, StreamId id);
/// Sorted by name.
[[nodiscard]] std::vector<StreamHandle> list_topics(const Streams& streams, const Caller& caller,
                                                    std::string_view prefix = {}, Page page = {});

/// Makes the offsets topic appear, unless it is there already.
void create_offsets_topic(Streams& streams, Callback<Result<StreamHandle>> done);

}  // namespace weir::streams
