#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/bytes.hpp"

namespace weir::groups {

/// The protocol type of consumers. Other types, such as Connect's, have metadata of their own.
constexpr ByteView consumer_protocol_type = "consumer";

using TopicNames = std::set<std::string, std::less<>>;

/// The topics that a consumer's join metadata subscribes to, or nothing if it is malformed.
[[nodiscard]] std::optional<TopicNames> subscribed_topics(ByteView metadata);

}  // namespace weir::groups
