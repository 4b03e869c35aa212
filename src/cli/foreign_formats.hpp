#pragma once

#include <optional>
#include <string_view>

#include "base/bytes.hpp"

/// Recognises input that would turn into junk if its lines were taken for records.
namespace weir::cli {

/// If input that starts with these bytes is not UTF-8 text, what it is and what to do about it.
[[nodiscard]] std::optional<std::string_view> describe_binary(ByteView start);

/// Whether a file of this name, with these first two lines, is a table with separators.
[[nodiscard]] bool looks_like_csv(std::string_view name, ByteView first_line, ByteView second_line);

}  // namespace weir::cli
