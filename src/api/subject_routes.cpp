#include <fmt/ranges.h>

#include "api/parts.hpp"
#include "api/registry_protocol.hpp"
#include "streams/streams.hpp"

namespace weir::api {
namespace {

using registry::Version;

constexpr http::Parameter deleted_only_parameter{"deletedOnly", "boolean",
                                                 "Counts only what is soft-deleted"};
constexpr http::Parameter normalize_parameter{
    "normalize", "boolean", "Puts what has no meaningful order in a standard one first"};
constexpr http::Parameter permanent_parameter{"permanent", "boolean",
                                              "Deletes for good what is soft-deleted"};
constexpr http::Parameter verbose_parameter{"verbose", "boolean", "Gives the reasons"};

/// Which of the live and the soft-deleted a listing has.
struct Listed {
  bool has_live = true;
  bool has_deleted = false;
};

Answer<Listed> listed_by(const RegistryCall& call) {
  WEIR_LET(deleted, flag_of(call.request, "deleted"));
  // The second spelling is the Python client's.
  const bool is_spelled = find(call.request.query, "deletedOnly").has_value();
  WEIR_LET(only, flag_of(call.request, is_spelled ? "deletedOnly" : "deleted_only"));
  return Listed{!only, deleted || only};
}

Answer<std::string> list_subjects(const RegistryCall& call) {
  WEIR_LET(listed, listed_by(call));
  const std::string_view prefix = subject_prefix_of(call);
  std::vector<std::string> names;
  for (const auto& [subject, versions] : call.ledger.subjects()) {
    const bool is_live = call.ledger.latest(subject) != nullptr;
    if (subject.starts_with(prefix) && (is_live ? listed.has_live : listed.has_deleted)) {
      names.push_back(http::quoted(subject));
    }
  }
  return page_of(call, names);
}

Answer<std::string> list_numbers(const RegistryCall& call) {
  WEIR_LET(listed, listed_by(call));
  WEIR_LET(versions, or_problem(list_versions(call.ledger, call.subject, listed.has_deleted)));
  std::vector<std::string> numbers;
  for (const Version& version : versions) {
    if (version.is_deleted || listed.has_live) numbers.push_back(std::to_string(version.number));
  }
  return page_of(call, numbers);
}

Answer<Version> named_version(const RegistryCall& call) {
  WEIR_LET(number, version_number_of(call));
  WEIR_LET(deleted, flag_of(call.request, "deleted"));
  return or_problem(find_version(call.ledger, call.subject, number, deleted));
}

Answer<std::string> get_version(const RegistryCall& call) {
  WEIR_LET(version, named_version(call));
  return json_of(call, call.subject, version);
}

Answer<std::string> get_version_text(const RegistryCall& call) {
  WEIR_LET(version, named_version(call));
  return text_of(call, *call.ledger.find(version.id));
}

Answer<std::string> list_referrers(const RegistryCall& call) {
  WEIR_LET(number, version_number_of(call));
  WEIR_LET(deleted, flag_of(call.request, "deleted"));
  WEIR_LET(version, or_problem(find_version(call.ledger, call.subject, number, true)));
  std::vector<std::string> ids;
  for (const auto id : call.ledger.referrers_of({call.subject, version.number}, deleted)) {
    ids.push_back(std::to_string(id.value));
  }
  return page_of(call, ids);
}

Answer<std::string> post_version(const RegistryCall& call) {
  WEIR_LET(proposal, proposal_of(call));
  WEIR_LET(version, or_problem(register_schema(call.ledger, std::move(proposal), call.changes)));
  const registry::SchemaRecord* stored = call.ledger.find(version.id);
  if (stored == nullptr) stored = &std::get<registry::SchemaRecord>(call.changes.records.front());
  // Without the text, clients cache the schema as they sent it, and so find it there next time.
  return fmt::format(R"({{"id":{},"version":{},"guid":"{}"}})", version.id, version.number,
                     spell_guid(stored->guid));
}

Answer<std::string> look_up_version(const RegistryCall& call) {
  WEIR_LET(proposal, proposal_of(call));
  WEIR_LET(deleted, flag_of(call.request, "deleted"));
  WEIR_LET(version, or_problem(look_up(call.ledger, std::move(proposal), deleted)));
  return json_of(call, call.subject, version);
}

Answer<registry::Deletion> deletion_of(const RegistryCall& call) {
  WEIR_LET(is_permanent, flag_of(call.request, "permanent"));
  return registry::Deletion{call.subject, is_permanent, [&call](registry::SchemaId id) {
                              return call.service.stream_using(call.request.caller, call.subject,
                                                               id);
                            }};
}

Answer<std::string> remove_subject(const RegistryCall& call) {
  WEIR_LET(deletion, deletion_of(call));
  WEIR_LET(numbers, or_problem(delete_subject(call.ledger, deletion, call.changes)));
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

Answer<std::string> remove_version(const RegistryCall& call) {
  WEIR_LET(deletion, deletion_of(call));
  WEIR_LET(number, version_number_of(call));
  WEIR_LET(deleted, or_problem(delete_version(call.ledger, deletion, number, call.changes)));
  return std::to_string(deleted);
}

Answer<std::string> test_against(const RegistryCall& call, std::span<const Version> versions) {
  WEIR_LET(proposal, proposal_of(call));
  WEIR_LET(is_verbose, flag_of(call.request, "verbose"));
  auto verdict = test_compatibility(call.ledger, std::move(proposal), versions);
  if (!verdict && is_verbose) verdict = std::vector{verdict.error().message};
  WEIR_LET(messages, or_problem(std::move(verdict)));
  for (std::string& message : messages) message = http::quoted(message);
  return fmt::format(R"({{"is_compatible":{}{}}})", messages.empty(),
                     is_verbose ? R"(,"messages":)" + array_of(messages) : "");
}

Answer<std::string> test_subject(const RegistryCall& call) {
  return test_against(call, call.ledger.versions(call.subject));
}

Answer<std::string> test_version(const RegistryCall& call) {
  WEIR_LET(number, version_number_of(call));
  if (const auto version = find_version(call.ledger, call.subject, number, false)) {
    return test_against(call, {&*version, 1});
  }
  if (number == registry::latest_version) return test_against(call, {});
  return reject(40402, "Version {} not found.", number);
}

Answer<std::string> refuse_metadata(const RegistryCall& /*call*/) {
  return reject(40403, "no schema has metadata, which is not supported");
}

}  // namespace

std::vector<http::Route> subject_routes(const Services& services) {
  // Escaping can make a schema's text several times as long.
  const size_t max_bytes = 6 * services.streams.options().limits.max_schema_bytes + 1 * mib;
  // clang-format off
  return {
      {"GET", "/subjects", "Lists the subjects",
       {prefix_parameter, deleted_parameter, deleted_only_parameter, offset_parameter,
        limit_parameter},
       "", "Names", reading(services, list_subjects)},
      {"POST", "/subjects/{subject}", "Finds the version that has a schema",
       {normalize_parameter, deleted_parameter, format_parameter},
       "Proposal", "Version", reading(services, look_up_version), max_bytes},
      {"DELETE", "/subjects/{subject}", "Deletes all the versions of a subject",
       {permanent_parameter}, "", "Numbers", changing(services, remove_subject)},
      {"GET", "/subjects/{subject}/versions", "Lists a subject's versions",
       {deleted_parameter, deleted_only_parameter, offset_parameter, limit_parameter},
       "", "Numbers", reading(services, list_numbers)},
      {"POST", "/subjects/{subject}/versions", "Registers a schema, unless the subject has it",
       {normalize_parameter}, "Proposal", "Registered", changing(services, post_version), max_bytes},
      {"GET", "/subjects/{subject}/versions/{version}", "Gives a version",
       {deleted_parameter, format_parameter}, "", "Version", reading(services, get_version)},
      {"DELETE", "/subjects/{subject}/versions/{version}", "Deletes a version",
       {permanent_parameter}, "", "Number", changing(services, remove_version)},
      {"GET", "/subjects/{subject}/versions/{version}/schema", "Gives just a version's text",
       {deleted_parameter, format_parameter}, "", "Text", reading(services, get_version_text)},
      {"GET", "/subjects/{subject}/versions/{version}/referencedby",
       "Lists the ids of the schemas that refer to a version",
       {deleted_parameter, offset_parameter, limit_parameter},
       "", "Numbers", reading(services, list_referrers)},
      {"GET", "/subjects/{subject}/metadata", "Answers 404: metadata is not supported",
       {}, "", "", reading(services, refuse_metadata)},
      {"POST", "/compatibility/subjects/{subject}/versions",
       "Tests a schema as registering it would", {normalize_parameter, verbose_parameter},
       "Proposal", "Compatibility", reading(services, test_subject), max_bytes},
      {"POST", "/compatibility/subjects/{subject}/versions/{version}",
       "Tests a schema against one version", {normalize_parameter, verbose_parameter},
       "Proposal", "Compatibility", reading(services, test_version), max_bytes},
  };
  // clang-format on
}

}  // namespace weir::api
