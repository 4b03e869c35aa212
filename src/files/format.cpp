#include "files/format.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <utility>

#include "files/heading.hpp"
#include "files/json.hpp"
#include "files/source.hpp"

namespace weir::files {
namespace {

bool starts_as_json(ByteView start) {
  start = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start, "\xef\xbb\xbf"));
  if (!start.starts_with('{') && !start.starts_with('[')) return false;
  const ByteView inside = absl::StripLeadingAsciiWhitespace(start.substr(1));
  return inside.empty() || ByteView("{}[]\"").contains(inside.front()) ||
         is_json(start.substr(0, start.find('\n'))) || start.substr(1, 2).contains('\n');
}

bool has_extension(std::string_view name, std::initializer_list<std::string_view> extensions) {
  const std::string small = absl::AsciiStrToLower(name);
  const std::string_view plain = absl::StripSuffix(small, ".gz");
  return std::ranges::any_of(extensions, [&](auto known) { return plain.ends_with(known); });
}

}  // namespace

std::optional<std::string_view> describe_binary(ByteView start) {
  constexpr std::string_view utf16 =
      "UTF-16 text; save it as UTF-8, or give `weir produce` --encoding UTF-16";
  constexpr auto signatures = std::to_array<std::pair<ByteView, std::string_view>>({
      {"\x1f\x8b", "compressed with gzip; pipe it through `gzip -dc`"},
      {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through `zstd -dc`"},
      {"\xfd\x37zXZ", "compressed with xz; pipe it through `xz -dc`"},
      {"PK\x03\x04", "a zip archive or a spreadsheet; extract it, or save it as CSV"},
      {"PAR1\x15", "a Parquet file; check --format"},
      {"Obj\x01", "an Avro file; convert it to JSON lines"},
      {"\xff\xfe", utf16},
      {"\xfe\xff", utf16},
  });
  for (const auto& [signature, description] : signatures) {
    if (start.starts_with(signature)) return description;
  }
  if (!start.substr(0, kib).contains('\0')) return std::nullopt;
  return "binary data or UTF-16 text, as it holds zero bytes; save it as UTF-8, or give "
         "`weir produce` --encoding UTF-16LE";
}

bool is_named_as_json(std::string_view name) {
  return has_extension(name, {".json", ".jsonl", ".ndjson"});
}

Format find_format(std::string_view name, ByteView start, const Options& options) {
  if (options.format != Format::automatic) return options.format;
  if (starts_as_parquet(start)) return Format::parquet;
  if (starts_as_json(start)) return Format::automatic;
  if (options.delimiter || options.skipped_lines || options.lacks_header ||
      has_extension(name, {".csv", ".tsv", ".tab", ".psv"})) {
    return Format::csv;
  }
  if (has_extension(name, {".log"}) || absl::StripLeadingAsciiWhitespace(start).starts_with('{')) {
    return Format::automatic;
  }
  const Heading heading = find_heading(start.substr(0, mib), options);
  return heading.is_evident ? Format::csv : Format::automatic;
}

}  // namespace weir::files
