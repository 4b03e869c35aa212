#pragma once

#include <cstdint>
#include <optional>

#include "base/bytes.hpp"
#include "dialect/failure.hpp"
#include "dialect/values.hpp"

namespace weir::pgwire {

enum class Format : int16_t { text = 0, binary = 1 };

/// How PostgreSQL's catalog identifies a type.
struct WireType {
  uint32_t oid;
  sql::Type type;
  /// Of the binary form, or -1 if that varies.
  int16_t bytes;
};

[[nodiscard]] WireType wire_type(sql::Type type);
/// Absent if the client leaves the type to the server.
[[nodiscard]] sql::Outcome<std::optional<WireType>> declared_type(uint32_t oid);

/// The binary forms count from the year 2000.
constexpr int32_t epoch_days = 10'957;
constexpr int64_t day_microseconds = 86'400'000'000;
constexpr int64_t epoch_microseconds = epoch_days * day_microseconds;

/// A binary numeric has digits in this base, and one of these signs.
constexpr uint16_t numeric_base = 10'000;
constexpr uint16_t numeric_positive = 0;
constexpr uint16_t numeric_negative = 0x4000;

/// Reads the value of a parameter, or of a field of COPY.
[[nodiscard]] sql::Outcome<sql::Argument> decode_argument(const WireType& type, Format format,
                                                          ByteView bytes);

}  // namespace weir::pgwire
