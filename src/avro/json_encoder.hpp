#pragma once

#include "avro/type.hpp"
#include "avro/wire.hpp"

namespace weir::avro {

/// Encodes JSON values. A union takes the first branch that fits, and a record's missing fields
/// take their defaults.
class JsonEncoder {
 public:
  enum class Style {
    /// As a schema spells a default: bytes are Latin-1, and logical types play no part.
    defaults,
    /// As a JSON column holds a value.
    column,
  };

  /// Trying branches and filling in defaults can take exponential time, so all calls together
  /// are allowed `max_steps`: one for each value tried and each byte written.
  JsonEncoder(Style style, size_t max_nesting, size_t max_steps, Fault& fault)
      : style_(style), depth_left_(max_nesting), steps_left_(max_steps), fault_(fault) {}

  [[nodiscard]] bool write(const Type& type, const Json& value, Bytes& to);

 private:
  bool write_scalar(const Type& type, const Json& value, Bytes& to);
  bool write_branch(const Type& type, const Json& value, Bytes& to);
  bool write_record(const Type& type, const Json& value, Bytes& to);
  bool write_items(const Type& type, const Json& value, Bytes& to);
  bool spend(size_t steps);

  Style style_;
  size_t depth_left_;
  size_t steps_left_;
  Fault& fault_;
};

}  // namespace weir::avro
