#pragma once

#include "protobuf/wire.hpp"

namespace weir::protobuf {

constexpr int64_t nanoseconds_per_second = 1'000'000'000;
constexpr int64_t nanoseconds_per_day = 86'400 * nanoseconds_per_second;
/// The seconds of the years 1 to 9999, which are all that a Timestamp or a Date may have.
constexpr int64_t first_second = -62'135'596'800;
constexpr int64_t last_second = 253'402'300'799;
constexpr int64_t max_duration_seconds = 315'576'000'000;

/// The value of a scalar or a well-known message, apart from how the wire or a column holds it.
struct Datum {
  enum class Kind : uint8_t { integer, real, text, blob, decimal, instant, time, interval };

  Kind kind = Kind::integer;
  /// An integer, a boolean, an enum's number, or nanoseconds. A date is its first instant.
  __int128 number = 0;
  double real = 0;
  /// Text, a blob, or a decimal's digits in two's complement with the highest byte first.
  ByteView bytes;
  int32_t scale = 0;
  int32_t months = 0;
  int32_t days = 0;
};

/// `token` holds one value of `field`. Text is not checked.
[[nodiscard]] Problem read_datum(const Field& field, const Token& token, Datum& datum);
/// Appends a value without its tag. Its kind is the one that `read_datum` gives for the field.
[[nodiscard]] Problem append_datum(const Field& field, const Datum& datum, Bytes& to);

/// Of an integer or a decimal, without an exponent.
[[nodiscard]] std::string digits_of(const Datum& datum);
/// An integer or a decimal in units of 10^-scale, if that is exact and fits.
[[nodiscard]] bool rescale(const Datum& datum, int scale, __int128& units);
/// The decimals with these units, or in this text. Their bytes are in `storage`.
[[nodiscard]] Datum make_decimal(__int128 units, int32_t scale, Bytes& storage);
[[nodiscard]] Problem parse_decimal(ByteView text, Datum& datum, Bytes& storage);

}  // namespace weir::protobuf
