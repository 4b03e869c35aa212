#include "http/routes.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace weir::http {
namespace {

/// A `%` that two hexadecimal digits do not follow stands for itself, as in browsers.
std::string percent_decoded(std::string_view text, bool has_plus_for_space) {
  std::string decoded;
  for (size_t index = 0; index < text.size(); ++index) {
    const char* const digits = text.data() + index + 1;
    auto byte = static_cast<unsigned char>(text[index]);
    if (byte == '%' && index + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      index += 2;
    } else {
      byte = text[index] == '+' && has_plus_for_space ? ' ' : text[index];
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::optional<Fields> match_path(std::string_view pattern,
                                 std::span<const std::string_view> segments) {
  Fields parameters;
  size_t index = 0;
  for (const std::string_view wanted : absl::StrSplit(pattern, '/')) {
    if (index == segments.size()) return std::nullopt;
    const std::string_view segment = segments[index++];
    if (wanted.starts_with('{') && !segment.empty()) {
      parameters.emplace_back(std::string(wanted.substr(1, wanted.size() - 2)),
                              percent_decoded(segment, false));
    } else if (wanted != segment) {
      return std::nullopt;
    }
  }
  if (index != segments.size()) return std::nullopt;
  return parameters;
}

std::expected<Fields, Response> read_query(const Route& route, std::string_view text) {
  Fields query;
  for (const std::string_view pair : absl::StrSplit(text, '&', absl::SkipEmpty())) {
    const size_t equals = std::min(pair.find('='), pair.size());
    Field field{percent_decoded(pair.substr(0, equals), true),
                percent_decoded(pair.substr(std::min(equals + 1, pair.size())), true)};
    const bool is_known = std::ranges::any_of(route.parameters, [&](const Parameter& parameter) {
      return !parameter.is_header && parameter.name == field.name;
    });
    if (route.family.checks_query && (!is_known || find(query, field.name))) {
      return std::unexpected(route.family.refuse(
          400, fmt::format("the query parameter '{}' is {}; see /v1/openapi.json", field.name,
                           is_known ? "given twice" : "unknown here")));
    }
    query.push_back(std::move(field));
  }
  return query;
}

}  // namespace

void Routes::add(const Family& family, std::vector<Route> routes) {
  for (Route& route : routes) routes_.emplace_back(std::move(route)).family = family;
}

std::expected<const Route*, Response> Routes::match(Request& request,
                                                    std::string_view query) const {
  std::vector<std::string_view> segments = absl::StrSplit(request.path, '/');
  if (segments.size() > 2 && segments.back().empty()) segments.pop_back();
  std::string allowed;
  Family family;
  for (const Route& route : routes_) {
    std::optional<Fields> parameters = match_path(route.path, segments);
    if (!parameters) continue;
    const bool is_get = route.method == "GET";
    if (route.method == request.method || (is_get && request.method == "HEAD")) {
      request.parameters = std::move(*parameters);
      return read_query(route, query).transform([&](Fields fields) {
        request.query = std::move(fields);
        return &route;
      });
    }
    allowed +=
        fmt::format("{}{}{}", allowed.empty() ? "" : ", ", is_get ? "HEAD, " : "", route.method);
    family = route.family;
  }
  if (allowed.empty()) {
    return std::unexpected(error_response(404, "there is nothing at " + request.path));
  }
  Response refusal = family.refuse(405, request.path + " takes only " + allowed);
  refusal.headers.emplace_back("Allow", allowed);
  return std::unexpected(std::move(refusal));
}

}  // namespace weir::http
