#pragma once

#include "cli/kafka_client.hpp"

/// The admin calls for share groups, which librdkafka lacks. `action` goes after "cannot".
namespace weir::cli {

[[nodiscard]] Status alter_share_offsets(const net::Address& server, std::string_view action,
                                         const std::string& group,
                                         const std::map<std::string, Offsets>& by_stream);

[[nodiscard]] Status delete_share_offsets(const net::Address& server, std::string_view action,
                                          const std::string& group, const std::string& stream);

}  // namespace weir::cli
