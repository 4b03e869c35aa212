#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir::files {

[[nodiscard]] bool is_utf8(std::string_view text);
[[nodiscard]] bool is_json(std::string_view text);

/// Valid JSON as it is if it has one line, and otherwise without the space between its tokens.
[[nodiscard]] std::string on_one_line(std::string_view json);

/// A member of a JSON object: a string's own text, or the JSON of anything else. Nothing if `text`
/// is not an object, or if the member is missing or null.
[[nodiscard]] std::optional<std::string> json_member(std::string_view text, std::string_view name);

/// The JSON string for UTF-8 text.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace weir::files
