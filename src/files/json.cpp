#include "files/json.hpp"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "base/result.hpp"

namespace weir::files {
namespace {

/// Valid until the next call.
simdjson::simdjson_result<simdjson::dom::element> parse(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  parser.number_as_string(true);
  return parser.parse(text.data(), text.size());
}

}  // namespace

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

bool is_json(std::string_view text) {
  // simdjson skips a byte order mark, which other readers refuse.
  return !text.starts_with('\xef') && parse(text).error() == simdjson::SUCCESS;
}

std::string on_one_line(std::string_view json) {
  if (!json.contains('\n') && !json.contains('\r')) return std::string(json);
  std::string line(json.size() + simdjson::SIMDJSON_PADDING, '\0');
  size_t size = 0;
  WEIR_ASSERT(simdjson::minify(json.data(), json.size(), line.data(), size) == simdjson::SUCCESS);
  line.resize(size);
  return line;
}

std::optional<std::string> json_member(std::string_view text, std::string_view name) {
  simdjson::dom::element member;
  if (parse(text)[name].get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  if (member.is_string()) return std::string(member.get_string().value_unsafe());
  return simdjson::minify(member);
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace weir::files
