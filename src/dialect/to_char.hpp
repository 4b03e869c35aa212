#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dialect/decimal.hpp"

/// The patterns of PostgreSQL's `to_char`, in English.
namespace weir::sql {

/// `local` counts microseconds since 1970 on the clock, and is finite. `seconds_east` is absent for
/// a timestamp without a zone.
[[nodiscard]] Outcome<std::string> format_moment(int64_t local, std::optional<int64_t> seconds_east,
                                                 std::string_view pattern);

[[nodiscard]] Outcome<std::string> format_number(Decimal number, std::string_view pattern);

}  // namespace weir::sql
