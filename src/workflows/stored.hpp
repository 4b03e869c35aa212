#pragma once

#include "base/encoding.hpp"
#include "dialect/duckdb_errors.hpp"

/// The values that workflows put in keyed state begin with the version of their format.
namespace weir::workflows {

constexpr uint8_t stored_version = 1;

template <typename Value>
[[nodiscard]] Bytes to_stored(const Value& value) {
  return encode(stored_version, value);
}

/// Raises if a later Weir wrote it.
template <typename Value>
[[nodiscard]] Value from_stored(ByteView bytes) {
  uint8_t version = 0;
  Value value{};
  if (!decode(bytes, version, value) || version != stored_version) {
    sql::raise(sql::refuse(
        sql::Condition::feature_not_supported,
        "the stored state of a trigger or a view is not one that this Weir can read; run a "
        "newer Weir"));
  }
  return value;
}

/// Keys that differ only in `number` sort by it, if it is not negative.
[[nodiscard]] inline Bytes numbered_key(ByteView prefix, int64_t number) {
  Bytes key(prefix);
  key.resize(prefix.size() + sizeof number);
  store_big_endian(key.data() + prefix.size(), number);
  return key;
}

}  // namespace weir::workflows
