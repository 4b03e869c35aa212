#include "cli/foreign_formats.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weir::cli {

std::optional<std::string_view> describe_binary(ByteView start) {
  constexpr std::string_view utf16 =
      "UTF-16 text; save it as UTF-8, or pipe it through `iconv -f UTF-16 -t UTF-8`";
  constexpr auto signatures = std::to_array<std::pair<ByteView, std::string_view>>({
      {"\x1f\x8b", "compressed with gzip; pipe it through `gzip -dc`"},
      {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through `zstd -dc`"},
      {"\xfd\x37zXZ", "compressed with xz; pipe it through `xz -dc`"},
      {"PK\x03\x04", "a zip archive or a spreadsheet; extract it, or export it as JSON"},
      {"PAR1\x15", "a Parquet file; convert it to JSON lines"},
      {"Obj\x01", "an Avro file; convert it to JSON lines"},
      {"\xff\xfe", utf16},
      {"\xfe\xff", utf16},
  });
  for (const auto& [signature, description] : signatures) {
    if (start.starts_with(signature)) return description;
  }
  if (!start.substr(0, kib).contains('\0')) return std::nullopt;
  return "binary data or UTF-16 text, as it holds zero bytes; convert it to UTF-8 text";
}

bool looks_like_csv(std::string_view name, ByteView first_line, ByteView second_line) {
  if (absl::EndsWithIgnoreCase(name, ".csv") || absl::EndsWithIgnoreCase(name, ".tsv")) return true;
  // A header holds names, whereas a log's lines have clock times.
  if (first_line.contains(':')) return false;
  return std::ranges::any_of(ByteView(",;\t|"), [&](char separator) {
    const auto in_header = std::ranges::count(first_line, separator);
    return in_header > 0 && std::ranges::count(second_line, separator) >= in_header;
  });
}

}  // namespace weir::cli
