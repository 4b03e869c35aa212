#pragma once

#include <vector>

#include "load/connection.hpp"
#include "load/load.hpp"

namespace weir::load {

struct EncodedRequest {
  struct Part {
    int32_t partition;
    int32_t records;
  };

  Bytes bytes;
  off_t file_position = 0;
  std::vector<Part> parts;
  int64_t batch_bytes = 0;
};

/// Produce requests, encoded once and then sent in rotation.
class RequestPool {
 public:
  [[nodiscard]] static Result<RequestPool> encode(const std::string& stream,
                                                  const ProduceLoad& load);

  [[nodiscard]] const EncodedRequest& at(int64_t turn) const {
    return requests_[turn % requests_.size()];
  }
  [[nodiscard]] Frame frame_of(const EncodedRequest& request) const;

 private:
  explicit RequestPool(Descriptor file) : file_(std::move(file)) {}

  Descriptor file_;
  std::vector<EncodedRequest> requests_;
};

}  // namespace weir::load
