#include "api/registry_protocol.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "api/json_input.hpp"
#include "base/runtime.hpp"
#include "schema/json_parser.hpp"

namespace weir::api {
namespace {

using registry::Reason;

constexpr unsigned invalid_schema_code = 42201;
constexpr unsigned invalid_version_code = 42202;

Answer<std::string> perform(const http::Request& request, const registry::Service& service,
                            const registry::Ledger& ledger, registry::Changes& changes,
                            RegistryAction action) {
  const std::optional<std::string_view> subject = find(request.parameters, "subject");
  if (subject) {
    if (!schema::is_utf8(*subject)) return reject(42208, "a subject's name must be UTF-8");
    WEIR_TRY(or_problem(registry::check_subject(*subject)));
  }
  return action({request, service, ledger, changes, std::string(subject.value_or(""))});
}

http::Response registry_response(const http::Request& request, Answer<std::string> answer) {
  http::Response response = answer ? http::Response{.body = std::move(*answer)}
                                   : registry_error(answer.error().code, answer.error().message);
  response.content_type = registry_family.content_type;
  const std::string_view accepted = find(request.headers, "accept").value_or("");
  for (const char* type : {"application/json", "application/vnd.schemaregistry+json"}) {
    if (accepted.contains(type) && !accepted.contains(registry_family.content_type)) {
      response.content_type = type;
    }
  }
  return response;
}

Answer<registry::Link> read_link(const JsonValue& reference) {
  WEIR_LET(members, members_of(reference.text, "a reference"));
  registry::Link link;
  for (const auto& [name, kind, text] : members) {
    if (name == "name" && kind == JsonValue::Kind::string) link.name = text;
    if (name == "subject" && kind == JsonValue::Kind::string) link.subject = text;
    if (name == "version") {
      link.version = static_cast<int32_t>(parse_number(text, -1, INT32_MAX).value_or(0));
    }
  }
  if (link.name.empty() || link.subject.empty() || link.version == 0) {
    return reject(invalid_schema_code, "a reference needs a name, a subject and a version");
  }
  return link;
}

Answer<void> read_member(const JsonValue& member, registry::Proposal& proposal) {
  const auto& [name, kind, text] = member;
  if (name == "schema") {
    if (kind != JsonValue::Kind::string) {
      return reject(invalid_schema_code, "'schema' must be a string that holds the schema's text");
    }
    proposal.content.text = text;
  } else if (name == "schemaType") {
    const auto* const found = std::ranges::find(registry::format_names, text);
    if (found == registry::format_names.end()) {
      return reject(invalid_schema_code, "'schemaType' is AVRO, PROTOBUF or JSON, not '{}'", text);
    }
    if (!text.empty()) {
      proposal.content.format = static_cast<schema::Format>(found - registry::format_names.begin());
    }
  } else if (name == "references") {
    WEIR_LET(references, elements_of(text, "'references'"));
    for (const JsonValue& reference : references) {
      WEIR_LET(link, read_link(reference));
      proposal.content.links.push_back(std::move(link));
    }
  } else if (name == "id") {
    // Clients spell "none" as -1, and for a version also as 0.
    const std::optional<int64_t> id = parse_number(text, -1, INT32_MAX);
    if (id.value_or(0) == 0)
      return reject(invalid_schema_code, "an id counts from 1, not {}", text);
    if (*id > 0) proposal.id.emplace(static_cast<int32_t>(*id));
  } else if (name == "version") {
    const std::optional<int64_t> number = parse_number(text, -1, INT32_MAX);
    if (!number) return reject(invalid_version_code, "a version counts from 1, not {}", text);
    if (*number > 0) proposal.version = static_cast<int32_t>(*number);
  } else if (name == "ruleSet") {
    return reject(42210, "rule sets are not supported; send the schema without 'ruleSet'");
  } else if (name == "metadata" || name.starts_with("schemaTagsTo")) {
    return reject(invalid_schema_code, "'{}' is not supported; send the schema without it", name);
  }
  return {};
}

}  // namespace

http::Response registry_error(unsigned code, std::string_view message) {
  return {.status = Problem(code, {}).status(),
          .content_type = std::string(registry_family.content_type),
          .body = fmt::format(R"({{"error_code":{},"message":{}}})", code, http::quoted(message))};
}

Problem problem_of(const registry::Refusal& refusal) {
  const auto code = [&]() -> unsigned {
    // clang-format off
    switch (refusal.reason) {
      case Reason::unknown_subject: return 40401;
      case Reason::unknown_version: return 40402;
      case Reason::unknown_schema: return 40403;
      case Reason::subject_is_deleted: return 40404;
      case Reason::subject_is_not_deleted: return 40405;
      case Reason::version_is_deleted: return 40406;
      case Reason::version_is_not_deleted: return 40407;
      case Reason::incompatible: return 409;
      case Reason::invalid_schema: return invalid_schema_code;
      case Reason::not_permitted: return 42205;
      case Reason::referenced: return 42206;
      case Reason::invalid_subject: return 42208;
      case Reason::schema_too_large: return 42209;
    }
    // clang-format on
    std::unreachable();
  };
  return {code(), refusal.message};
}

http::Handler reading(const Services& services, RegistryAction action) {
  return [&service = services.registry, action](http::Exchange& exchange) {
    const http::Request& request = exchange.request();
    Answer<std::string> answer;
    registry::Changes none;
    service.inspect(request.caller.tenant, [&](const registry::Ledger& ledger) {
      answer = perform(request, service, ledger, none, action);
    });
    WEIR_ASSERT(none.records.empty());
    return registry_response(request, std::move(answer));
  };
}

http::Handler changing(const Services& services, RegistryAction action) {
  return [&service = services.registry, action](http::Exchange& exchange) {
    const http::Request& request = exchange.request();
    Answer<std::string> answer;
    const auto decide = [&](const registry::Ledger& ledger, registry::Changes& changes) {
      answer = perform(request, service, ledger, changes, action);
      if (!answer) changes = {};
    };
    const auto stored = system_runtime().await<Status>(
        [&](auto done) { service.change(request.caller, decide, std::move(done)); });
    if (!stored) {
      const bool is_full = stored.error().code == ErrorCode::limit_exceeded;
      answer = reject(is_full ? 42205 : 50001, "{}", stored.error().message);
    }
    return registry_response(request, std::move(answer));
  };
}

Answer<int32_t> version_number_of(const RegistryCall& call) {
  const std::string_view text = *find(call.request.parameters, "version");
  if (absl::EqualsIgnoreCase(text, "latest")) return registry::latest_version;
  if (const int64_t number = parse_number(text, -1, INT32_MAX).value_or(0)) return number;
  return reject(invalid_version_code, "a version is 'latest', -1 or a number from 1 up, not '{}'",
                text);
}

Answer<registry::Proposal> proposal_of(const RegistryCall& call) {
  WEIR_LET(normalizes, flag_of(call.request, "normalize"));
  WEIR_LET(members, members_of(call.request.body, "the body"));
  registry::Proposal proposal{.subject = call.subject, .normalizes = normalizes};
  for (const JsonValue& member : members) {
    if (!member.says_nothing()) WEIR_TRY(read_member(member, proposal));
  }
  if (proposal.content.text.empty()) return reject(invalid_schema_code, "the body has no 'schema'");
  return proposal;
}

std::string spell_guid(ByteView guid) {
  std::string text = absl::BytesToHexString(guid);
  for (const size_t place : {20, 16, 12, 8}) text.insert(place, 1, '-');
  return text;
}

Answer<std::string> text_of(const RegistryCall& call, const registry::StoredSchema& stored) {
  const std::string_view form = find(call.request.query, "format").value_or("");
  if (form.empty() || form == "default") return stored.content.text;
  const Result<schema::DefinitionHandle>& definition = stored.definition();
  if (!definition) return reject(invalid_schema_code, "{}", definition.error().message);
  if (std::optional<std::string> text = (*definition)->text_as(form)) return std::move(*text);
  // Clients ask before they know the schema's type.
  if (form == "serialized" || form == "resolved") return stored.content.text;
  return reject(422, "format '{}' is not supported; use 'serialized' or 'resolved'", form);
}

Answer<std::string> members_for(const RegistryCall& call, const registry::StoredSchema& stored) {
  WEIR_LET(text, text_of(call, stored));
  std::vector<std::string> references;
  references.reserve(stored.content.links.size());
  for (const registry::Link& link : stored.content.links) {
    references.push_back(fmt::format(R"({{"name":{},"subject":{},"version":{}}})",
                                     http::quoted(link.name), http::quoted(link.subject),
                                     link.version));
  }
  return fmt::format(R"("guid":"{}","schemaType":"{}",{}"schema":{})", spell_guid(stored.guid),
                     registry::format_names[std::to_underlying(stored.content.format)],
                     references.empty() ? "" : R"("references":)" + array_of(references) + ',',
                     http::quoted(text));
}

Answer<std::string> json_of(const RegistryCall& call, std::string_view subject,
                            const registry::Version& version) {
  WEIR_LET(members, members_for(call, *call.ledger.find(version.id)));
  return fmt::format(R"({{"subject":{},"version":{},"id":{},{}{}}})", http::quoted(subject),
                     version.number, version.id, members,
                     version.is_deleted ? R"(,"deleted":true)" : "");
}

std::string array_of(std::span<const std::string> values) {
  return fmt::format("[{}]", fmt::join(values, ","));
}

std::string_view subject_prefix_of(const RegistryCall& call) {
  const std::string_view prefix = find(call.request.query, "subjectPrefix").value_or("");
  // That stands for every context, and there is one.
  return prefix.substr(prefix.starts_with(":*:") ? 3 : 0);
}

Answer<Page> page_asked(const RegistryCall& call) {
  WEIR_LET(offset, number_of(call.request, "offset", 0, INT32_MAX));
  WEIR_LET(limit, number_of(call.request, "limit", -1, INT32_MAX));
  return Page{static_cast<size_t>(offset.value_or(0)), limit > 0 ? *limit : SIZE_MAX};
}

Answer<std::string> page_of(const RegistryCall& call, std::span<const std::string> values) {
  WEIR_LET(page, page_asked(call));
  values = values.subspan(std::min(page.offset, values.size()));
  return array_of(values.first(std::min(page.limit, values.size())));
}

}  // namespace weir::api
