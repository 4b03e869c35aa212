#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "kafka_wire/code.hpp"

/// The Kafka protocol's encoding. Each API has a header generated from `messages.txt`, such as
/// "kafka_wire/produce.hpp", and `frame.hpp` reads and writes whole messages. Strings and bytes in
/// a message are views: of the frame if it was read, of the caller's memory if it is to be written.
namespace weir::kafka_wire {

class Reader;
class Writer;

struct Api {
  const char* name;
  int16_t key;
  int16_t min_version;
  int16_t max_version;
  /// From this version on, lengths are varints and structs end in tagged fields.
  int16_t first_flexible_version;
};

struct Uuid {
  uint64_t high = 0;
  uint64_t low = 0;

  friend bool operator==(const Uuid&, const Uuid&) = default;
};

/// Record batches, end to end. A reader puts them all in `bytes`, and takes null for empty.
struct Records {
  ByteView bytes;
  /// For a writer: what follows `bytes`.
  std::span<const ByteView> more;
};

}  // namespace weir::kafka_wire
