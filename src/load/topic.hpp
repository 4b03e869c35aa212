#pragma once

#include <optional>
#include <string>
#include <vector>

#include "load/connection.hpp"

namespace weir::load {

/// One topic on one broker, which must lead all its partitions. Calls block.
class Topic {
 public:
  /// With `partition_count`, creates the topic unless it exists with that many partitions.
  [[nodiscard]] static Result<Topic> open(const net::Address& broker, std::string name,
                                          std::optional<int32_t> partition_count);

  [[nodiscard]] int32_t partition_count() const { return partition_count_; }
  /// By partition. These wait for a broker whose partitions are new or recovering.
  [[nodiscard]] Result<std::vector<int64_t>> start_offsets() { return offsets(-2); }
  [[nodiscard]] Result<std::vector<int64_t>> end_offsets() { return offsets(-1); }

 private:
  Topic(Connection connection, std::string name)
      : connection_(std::move(connection)), name_(std::move(name)) {}

  template <typename Request>
  Result<typename Request::Response> call(const Request& request);
  Status create(int32_t partition_count);
  Result<kafka_wire::Code> describe();
  Result<std::vector<int64_t>> offsets(int64_t which);

  Connection connection_;
  std::string name_;
  int32_t partition_count_ = 0;
};

/// Fails unless `code` says that the broker did what `action` names.
[[nodiscard]] Status check(kafka_wire::Code code, std::string_view action,
                           std::optional<ByteView> message = {});

}  // namespace weir::load
