#pragma once

#include <optional>
#include <string_view>

#include "base/bytes.hpp"
#include "files/options.hpp"

namespace weir::files {

/// If input that starts with these bytes is not UTF-8 text, what it is and what to do about it.
[[nodiscard]] std::optional<std::string_view> describe_binary(ByteView start);

/// The format that `options` force, or else that of a file with this name and start.
[[nodiscard]] Format find_format(std::string_view name, ByteView start, const Options& options);

/// Whether a file's name promises that every record is JSON.
[[nodiscard]] bool is_named_as_json(std::string_view name);

[[nodiscard]] constexpr bool is_table(Format format) {
  return format == Format::csv || format == Format::tsv || format == Format::parquet;
}

}  // namespace weir::files
