#pragma once

#include <string>
#include <vector>

#include "streams/streams.hpp"

/// What Weir does, in the words of Kafka's configs. A client can change none of them.
namespace weir::kafka {

struct Config {
  /// Numbered as in the protocol.
  enum class Type : int8_t { boolean = 1, string = 2, int32 = 3, int64 = 5, list = 7 };

  ByteView name;
  std::string value;
  Type type;
};

/// They hold for every topic.
[[nodiscard]] std::vector<Config> topic_configs(const streams::Options& options);
[[nodiscard]] std::vector<Config> broker_configs(const streams::Options& options);

}  // namespace weir::kafka
