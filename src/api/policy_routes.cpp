#include <absl/strings/match.h>
#include <fmt/ranges.h>

#include "api/json_input.hpp"
#include "api/parts.hpp"
#include "api/registry_protocol.hpp"

namespace weir::api {
namespace {

using registry::Level;
using registry::Mode;
using registry::Normalization;
using registry::Policy;

constexpr unsigned invalid_level_code = 42203;
constexpr unsigned invalid_mode_code = 42204;

/// The place of a member's text among `names`, of which the first is no choice.
Answer<size_t> choice_of(const JsonValue& member, std::span<const std::string_view> names,
                         unsigned code) {
  for (size_t index = 1; index < names.size(); ++index) {
    if (absl::EqualsIgnoreCase(member.text, names[index])) return index;
  }
  return reject(code, "'{}' is one of {}, not '{}'", member.name,
                fmt::to_string(fmt::join(names.subspan(1), ", ")), member.text);
}

/// The whole registry always has a policy. A subject has its own, unless the query says otherwise.
Answer<Policy> shown_policy(const RegistryCall& call) {
  WEIR_LET(inherits, flag_of(call.request, "defaultToGlobal"));
  if (!inherits && !call.subject.empty()) return call.ledger.own_policy(call.subject);
  Policy policy = call.ledger.policy(call.subject);
  if (policy.normalization != Normalization::always) {
    policy.normalization = call.ledger.own_policy(call.subject).normalization;
  }
  return policy;
}

bool has_config(const Policy& policy) {
  return policy.level != Level::unset || policy.normalization != Normalization::unset;
}

/// The level has one name where it is read and another where it is written.
std::string config_json(const Policy& policy, std::string_view level_member) {
  std::vector<std::string> members;
  if (policy.level != Level::unset) {
    members.push_back(fmt::format(R"("{}":"{}")", level_member,
                                  registry::level_names[std::to_underlying(policy.level)]));
  }
  if (policy.normalization != Normalization::unset) {
    members.push_back(
        fmt::format(R"("normalize":{})", policy.normalization == Normalization::always));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

Answer<std::string> get_config(const RegistryCall& call) {
  WEIR_LET(policy, shown_policy(call));
  if (has_config(policy)) return config_json(policy, "compatibilityLevel");
  return reject(40408, "subject '{}' has no compatibility level of its own", call.subject);
}

Answer<std::string> put_config(const RegistryCall& call) {
  WEIR_LET(members, members_of(call.request.body, "the body"));
  Policy policy = call.ledger.own_policy(call.subject);
  for (const JsonValue& member : members) {
    if (member.says_nothing()) continue;
    if (member.name == "compatibility" || member.name == "compatibilityLevel") {
      WEIR_LET(level, choice_of(member, registry::level_names, invalid_level_code));
      policy.level = static_cast<Level>(level);
    } else if (member.name == "normalize" && member.kind == JsonValue::Kind::boolean) {
      policy.normalization =
          member.text == "true" ? Normalization::always : Normalization::on_request;
    } else if (member.kind != JsonValue::Kind::boolean || member.text == "true") {
      return reject(422,
                    "that value of '{}' is not supported; a config has 'compatibility' and the "
                    "boolean 'normalize'",
                    member.name);
    }
  }
  WEIR_TRY(or_problem(check_writable(call.ledger, call.subject)));
  call.changes.records.emplace_back(registry::PolicyRecord{call.subject, policy});
  return config_json(policy, "compatibility");
}

Answer<std::string> delete_config(const RegistryCall& call) {
  WEIR_LET(policy, shown_policy(call));
  if (!has_config(policy)) return reject(40401, "Subject '{}' not found.", call.subject);
  WEIR_TRY(or_problem(check_writable(call.ledger, call.subject)));
  const Policy rest{.mode = call.ledger.own_policy(call.subject).mode};
  call.changes.records.emplace_back(registry::PolicyRecord{call.subject, rest});
  return config_json(policy, "compatibilityLevel");
}

std::string mode_json(Mode mode) {
  return fmt::format(R"({{"mode":"{}"}})", registry::mode_names[std::to_underlying(mode)]);
}

Answer<std::string> get_mode(const RegistryCall& call) {
  WEIR_LET(policy, shown_policy(call));
  if (policy.mode != Mode::unset) return mode_json(policy.mode);
  return reject(40409, "subject '{}' has no mode of its own", call.subject);
}

Answer<std::string> put_mode(const RegistryCall& call) {
  WEIR_LET(members, members_of(call.request.body, "the body"));
  WEIR_LET(is_forced, flag_of(call.request, "force"));
  const auto member = std::ranges::find(members, "mode", &JsonValue::name);
  if (member == members.end()) return reject(invalid_mode_code, "the body has no 'mode'");
  WEIR_LET(choice, choice_of(*member, registry::mode_names, invalid_mode_code));
  const auto mode = static_cast<Mode>(choice);
  WEIR_TRY(or_problem(set_mode(call.ledger, call.subject, mode, is_forced, call.changes)));
  return mode_json(mode);
}

Answer<std::string> delete_mode(const RegistryCall& call) {
  WEIR_LET(policy, shown_policy(call));
  if (policy.mode == Mode::unset) return reject(40401, "Subject '{}' not found.", call.subject);
  WEIR_TRY(or_problem(set_mode(call.ledger, call.subject, Mode::unset, false, call.changes)));
  return mode_json(policy.mode);
}

}  // namespace

std::vector<http::Route> policy_routes(const Services& services) {
  constexpr size_t max_bytes = 64 * kib;
  constexpr http::Parameter inherit{"defaultToGlobal", "boolean",
                                    "Gives the registry's where the subject has none"};
  constexpr http::Parameter force{"force", "boolean",
                                  "Starts an import although there are schemas"};
  // clang-format off
  return {
      {"GET", "/config", "Gives the registry's compatibility level",
       {}, "", "Config", reading(services, get_config)},
      {"PUT", "/config", "Sets the registry's compatibility level",
       {}, "ConfigUpdate", "ConfigUpdate", changing(services, put_config), max_bytes},
      {"DELETE", "/config", "Goes back to BACKWARD, and gives what was set",
       {}, "", "Config", changing(services, delete_config)},
      {"GET", "/config/{subject}", "Gives a subject's compatibility level",
       {inherit}, "", "Config", reading(services, get_config)},
      {"PUT", "/config/{subject}", "Sets a subject's compatibility level",
       {}, "ConfigUpdate", "ConfigUpdate", changing(services, put_config), max_bytes},
      {"DELETE", "/config/{subject}", "Goes back to the registry's level, and gives what was set",
       {}, "", "Config", changing(services, delete_config)},
      {"GET", "/mode", "Gives the registry's mode",
       {}, "", "Mode", reading(services, get_mode)},
      {"PUT", "/mode", "Sets the registry's mode",
       {force}, "Mode", "Mode", changing(services, put_mode), max_bytes},
      {"DELETE", "/mode", "Goes back to READWRITE, and gives what was set",
       {}, "", "Mode", changing(services, delete_mode)},
      {"GET", "/mode/{subject}", "Gives a subject's mode",
       {inherit}, "", "Mode", reading(services, get_mode)},
      {"PUT", "/mode/{subject}", "Sets a subject's mode",
       {force}, "Mode", "Mode", changing(services, put_mode), max_bytes},
      {"DELETE", "/mode/{subject}", "Goes back to the registry's mode, and gives what was set",
       {}, "", "Mode", changing(services, delete_mode)},
  };
  // clang-format on
}

}  // namespace weir::api
