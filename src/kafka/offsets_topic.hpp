#pragma once

#include "kafka/topics.hpp"
#include "streams/topic_names.hpp"

namespace weir::kafka {

/// The answer to any use of the offsets topic, which clients report and do not retry.
constexpr kafka_wire::Code topic_authorization_failed{29};

/// As `Topic::find`, but also yields the offsets topic, which must only be described.
[[nodiscard]] Topic find_described_topic(const streams::Streams& streams, const Caller& caller,
                                         ByteView name, kafka_wire::Uuid id = {});

}  // namespace weir::kafka
