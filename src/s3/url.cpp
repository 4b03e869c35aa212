#include "s3/url.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

namespace weir::s3 {
namespace {

constexpr std::string_view scheme = "s3://";
/// A key has 1,024 bytes at most, and objects' own names need room.
constexpr size_t max_url_bytes = 800;

/// Lake engines are given these URLs, and would not agree on how to escape anything else.
bool is_plain_segment(std::string_view segment) {
  return !segment.empty() && segment != "." && segment != ".." &&
         std::ranges::all_of(segment, [](char letter) {
           return absl::ascii_isalnum(letter) || std::string_view("-_.=").contains(letter);
         });
}

}  // namespace

bool Url::has_scheme(std::string_view text) { return text.starts_with(scheme); }

Result<Url> Url::parse(std::string_view text) {
  // The text is not repeated, since it may be an attempt to give a password.
  const auto refusal = fail(ErrorCode::invalid_argument,
                            "write the URL as s3://bucket/prefix, in up to {} letters, digits and "
                            "-_.=/, and give credentials in the AWS_* variables",
                            max_url_bytes);
  if (!has_scheme(text) || text.size() > max_url_bytes) return refusal;
  text.remove_prefix(scheme.size());
  while (text.ends_with('/')) text.remove_suffix(1);
  Url url;
  for (const std::string_view segment : absl::StrSplit(text, '/')) {
    if (!is_plain_segment(segment)) return refusal;
    if (url.bucket.empty()) {
      url.bucket = segment;
    } else {
      url.prefix.append(segment).push_back('/');
    }
  }
  return url;
}

std::string Url::of_key(std::string_view key) const {
  return fmt::format("{}{}/{}", scheme, bucket, key);
}

}  // namespace weir::s3
