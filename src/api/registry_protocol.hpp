#pragma once

#include "api/api.hpp"
#include "api/problem.hpp"
#include "registry/rules.hpp"

/// What the routes of Confluent's Schema Registry API share.
namespace weir::api {

/// Its body is `{"error_code": code, "message": message}`.
[[nodiscard]] http::Response registry_error(unsigned code, std::string_view message);

constexpr http::Family registry_family{.name = "Schema Registry",
                                       .refuse = registry_error,
                                       .content_type = "application/vnd.schemaregistry.v1+json",
                                       .error_shape = "RegistryError"};

constexpr http::Parameter deleted_parameter{"deleted", "boolean",
                                            "Also counts what is soft-deleted"};
constexpr http::Parameter format_parameter{
    "format", "string", "Another form of the text: `serialized` for Protobuf, `resolved` for Avro"};
constexpr http::Parameter offset_parameter{"offset", "integer", "How many results to leave out"};
constexpr http::Parameter limit_parameter{"limit", "integer", "How many to give; -1 is all"};
constexpr http::Parameter prefix_parameter{"subjectPrefix", "string",
                                           "Only subjects that start with this"};

/// The one table from the registry's refusals to Confluent's codes.
[[nodiscard]] Problem problem_of(const registry::Refusal& refusal);

template <typename T>
[[nodiscard]] Answer<T> or_problem(registry::Verdict<T> verdict) {
  return std::move(verdict).transform_error(problem_of);
}

/// A request to the registry.
struct RegistryCall {
  const http::Request& request;
  const registry::Service& service;
  const registry::Ledger& ledger;
  /// What is put here is stored before the client is answered, unless the route only reads.
  registry::Changes& changes;
  /// Empty unless the path has one.
  std::string subject;
};

/// Gives the body of the response.
using RegistryAction = Answer<std::string> (*)(const RegistryCall&);

[[nodiscard]] http::Handler reading(const Services& services, RegistryAction action);
[[nodiscard]] http::Handler changing(const Services& services, RegistryAction action);

/// The path's version: a number, or `latest_version`.
[[nodiscard]] Answer<int32_t> version_number_of(const RegistryCall& call);
/// Reads the schema in the body.
[[nodiscard]] Answer<registry::Proposal> proposal_of(const RegistryCall& call);

[[nodiscard]] std::string spell_guid(ByteView guid);
/// The schema's text, in the form that the query asks for.
[[nodiscard]] Answer<std::string> text_of(const RegistryCall& call,
                                          const registry::StoredSchema& stored);
/// The members of a JSON object that describe the schema, without braces.
[[nodiscard]] Answer<std::string> members_for(const RegistryCall& call,
                                              const registry::StoredSchema& stored);
[[nodiscard]] Answer<std::string> json_of(const RegistryCall& call, std::string_view subject,
                                          const registry::Version& version);

[[nodiscard]] std::string_view subject_prefix_of(const RegistryCall& call);

struct Page {
  size_t offset = 0;
  size_t limit = SIZE_MAX;
};
[[nodiscard]] Answer<Page> page_asked(const RegistryCall& call);

/// Each takes JSON values, and gives an array: of all, or of those that the query's offset and
/// limit leave.
[[nodiscard]] std::string array_of(std::span<const std::string> values);
[[nodiscard]] Answer<std::string> page_of(const RegistryCall& call,
                                          std::span<const std::string> values);

}  // namespace weir::api
