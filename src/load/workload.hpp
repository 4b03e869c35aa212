#pragma once

#include <array>
#include <cstdint>
#include <random>

#include "base/bytes.hpp"

namespace weir::load {

enum class Shape {
  /// Random letters and digits, of one length.
  text,
  /// Flat JSON of about 200 bytes with eight fields.
  events,
};

struct WorkloadOptions {
  Shape shape = Shape::text;
  /// For `text` only.
  size_t record_bytes = 100;
  uint64_t seed = 1;
};

/// An endless sequence of record values that depends only on its options. For events, the seed
/// also sets the field orders, the lengths of URLs and the skew of keys.
class Workload {
 public:
  explicit Workload(WorkloadOptions options);

  /// Valid until the next call.
  [[nodiscard]] ByteView next();

 private:
  enum class Field : uint8_t { event_id, user_id, kind, country, url, price, is_mobile, ts };
  using FieldOrder = std::array<Field, 8>;

  uint64_t below(uint64_t bound) { return random_() % bound; }
  /// Like `below`, but favours low numbers.
  uint64_t skewed(uint64_t bound);
  void append_text(size_t bytes);
  void append_field(Field field);

  WorkloadOptions options_;
  std::mt19937_64 random_;
  /// Most events have the first order, as if most came from one program.
  std::array<FieldOrder, 4> orders_{};
  double skew_;
  size_t longest_slug_bytes_;
  int64_t event_id_ = 0;
  Bytes value_;
};

}  // namespace weir::load
