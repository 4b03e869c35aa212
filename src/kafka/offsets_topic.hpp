#pragma once

#include "kafka/topics.hpp"
#include "streams/topic_names.hpp"

namespace weir::kafka {

/// As `Topic::find`, but also yields the offsets topic, which must only be described.
[[nodiscard]] Topic find_described_topic(const streams::Streams& streams, const Caller& caller,
                                         ByteView name, kafka_wire::Uuid id = {});

}  // namespace weir::kafka
