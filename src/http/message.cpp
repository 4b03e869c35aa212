#include "http/message.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace weir::http {

std::optional<std::string_view> find(const Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) return std::nullopt;
  return found->value;
}

std::string quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Response error_response(unsigned status, std::string_view message) {
  return {.status = status, .body = R"({"error":)" + quoted(message) + "}\n"};
}

}  // namespace weir::http
