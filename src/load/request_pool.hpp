#pragma once

#include <vector>

#include "load/connection.hpp"
#include "load/load.hpp"

namespace weir::load {

struct EncodedRequest {
  struct Part {
    int32_t partition;
    int32_t records;
    /// In a conditional request: where the batch lies, and its CRC up to the offset that it names.
    size_t position = 0;
    size_t end = 0;
    uint32_t leading_crc = 0;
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
  /// Makes a conditional request, which must not be in flight, follow each partition's offset in
  /// `next_offsets`, and moves those past it.
  [[nodiscard]] Status aim(int64_t turn, std::vector<int64_t>& next_offsets);
  [[nodiscard]] Frame frame_of(const EncodedRequest& request) const;

 private:
  explicit RequestPool(Descriptor file) : file_(std::move(file)) {}

  /// Copies some of a request to the file, if it is sent from there.
  [[nodiscard]] Status store(const EncodedRequest& request, size_t position, size_t bytes) const;

  Descriptor file_;
  std::vector<EncodedRequest> requests_;
};

}  // namespace weir::load
