#pragma once

#include <chrono>

#include "base/bytes.hpp"
#include "schema/kind.hpp"

namespace weir::schema {

struct Moment {
  Kind kind = Kind::text;
  /// Since 1970, in UTC if there is a zone. For a time of day, since midnight.
  std::chrono::microseconds since_epoch{};
};

/// Reads a date, time or timestamp in ISO 8601's extended form. Anything else is `Kind::text`, as
/// is what SQL's types would alter: a leap second, the year 0, or a fraction of a microsecond.
/// Sixteen bytes after `text` must be readable.
Moment read_iso8601(ByteView text);

/// The same, and cheaper, when only the kind is wanted.
Kind kind_of_string(ByteView text);

}  // namespace weir::schema
