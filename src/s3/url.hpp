#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::s3 {

/// `s3://bucket/prefix`.
struct Url {
  std::string bucket;
  /// Empty, or ends with a slash.
  std::string prefix;

  /// Whether the text is meant as one.
  [[nodiscard]] static bool has_scheme(std::string_view text);
  [[nodiscard]] static Result<Url> parse(std::string_view text);

  [[nodiscard]] std::string of_key(std::string_view key) const;
};

}  // namespace weir::s3
