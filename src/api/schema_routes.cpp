#include <absl/strings/escaping.h>

#include "api/parts.hpp"
#include "api/registry_protocol.hpp"

namespace weir::api {
namespace {

using registry::StoredSchema;

/// A schema that no version has any more is kept only for stored records.
Answer<const StoredSchema*> if_listed(const RegistryCall& call, const StoredSchema* stored,
                                      std::string_view name) {
  if (stored != nullptr && call.ledger.has_places(stored->id)) return stored;
  return reject(40403, "Schema {} not found", name);
}

Answer<const StoredSchema*> named_schema(const RegistryCall& call) {
  if (const auto spelled = find(call.request.parameters, "guid")) {
    std::string digits(*spelled);
    std::erase(digits, '-');
    Bytes guid;
    const bool is_guid = absl::HexStringToBytes(digits, &guid);
    return if_listed(call, is_guid ? call.ledger.find_guid(guid) : nullptr, *spelled);
  }
  const std::string_view spelled = *find(call.request.parameters, "id");
  const auto id = static_cast<int32_t>(parse_number(spelled, 1, INT32_MAX).value_or(0));
  return if_listed(call, call.ledger.find(registry::SchemaId(id)), spelled);
}

Answer<std::string> get_schema(const RegistryCall& call) {
  WEIR_LET(stored, named_schema(call));
  WEIR_LET(members, members_for(call, *stored));
  WEIR_LET(wants_highest, flag_of(call.request, "fetchMaxId"));
  if (wants_highest) members += fmt::format(R"(,"maxId":{})", call.ledger.highest_id());
  return '{' + members + '}';
}

Answer<std::string> get_schema_text(const RegistryCall& call) {
  WEIR_LET(stored, named_schema(call));
  return text_of(call, *stored);
}

Answer<std::string> list_guid_ids(const RegistryCall& call) {
  WEIR_LET(stored, named_schema(call));
  return fmt::format(R"([{{"context":".","id":{}}}])", stored->id);
}

template <bool WithNumbers>
Answer<std::string> list_places(const RegistryCall& call) {
  WEIR_LET(stored, named_schema(call));
  WEIR_LET(deleted, flag_of(call.request, "deleted"));
  std::vector<std::string> places;
  for (const auto& [subject, number] : call.ledger.places_of(stored->id, deleted)) {
    std::string place = http::quoted(subject);
    if (WithNumbers) place = fmt::format(R"({{"subject":{},"version":{}}})", place, number);
    if (places.empty() || places.back() != place) places.push_back(std::move(place));
  }
  return page_of(call, places);
}

Answer<std::string> list_schemas(const RegistryCall& call) {
  // One schema can be a version of any number of subjects.
  constexpr size_t max_listing_bytes = 64 * mib;
  WEIR_LET(deleted, flag_of(call.request, "deleted"));
  WEIR_LET(is_latest_only, flag_of(call.request, "latestOnly"));
  WEIR_LET(page, page_asked(call));
  const std::string_view prefix = subject_prefix_of(call);
  std::vector<std::string> schemas;
  size_t position = 0;
  size_t bytes = 0;
  for (const auto& [subject, all] : call.ledger.subjects()) {
    if (!subject.starts_with(prefix)) continue;
    auto versions =
        list_versions(call.ledger, subject, deleted).value_or(std::vector<registry::Version>());
    if (is_latest_only && !versions.empty()) versions = {versions.back()};
    for (const registry::Version& version : versions) {
      if (position++ < page.offset || schemas.size() == page.limit) continue;
      WEIR_LET(json, json_of(call, subject, version));
      bytes += json.size();
      if (bytes > max_listing_bytes) {
        return reject(422, "the list has over {} bytes; use offset and limit", max_listing_bytes);
      }
      schemas.push_back(std::move(json));
    }
  }
  return array_of(schemas);
}

Answer<std::string> list_types(const RegistryCall& /*call*/) {
  return R"(["AVRO","JSON","PROTOBUF"])";
}

Answer<std::string> list_contexts(const RegistryCall& /*call*/) { return R"(["."])"; }

/// Serializers take this status to mean that a topic's subjects are named after it.
Answer<std::string> refuse_associations(const RegistryCall& /*call*/) {
  return reject(404, "associations are not supported; a topic's subjects are named after it");
}

}  // namespace

std::vector<http::Route> schema_routes(const Services& services) {
  // clang-format off
  return {
      {"GET", "/schemas", "Lists versions with their schemas",
       {prefix_parameter, deleted_parameter, offset_parameter, limit_parameter,
        {"latestOnly", "boolean", "Only each subject's last version"}},
       "", "Versions", reading(services, list_schemas)},
      {"GET", "/schemas/types", "Lists the types of schema",
       {}, "", "Names", reading(services, list_types)},
      {"GET", "/schemas/ids/{id}", "Gives a schema",
       {format_parameter, {"fetchMaxId", "boolean", "Also gives the highest id in use"}},
       "", "Schema", reading(services, get_schema)},
      {"GET", "/schemas/ids/{id}/schema", "Gives just a schema's text",
       {format_parameter}, "", "Text", reading(services, get_schema_text)},
      {"GET", "/schemas/ids/{id}/subjects", "Lists the subjects that have a schema",
       {deleted_parameter, offset_parameter, limit_parameter},
       "", "Names", reading(services, list_places<false>)},
      {"GET", "/schemas/ids/{id}/versions", "Lists the versions that have a schema",
       {deleted_parameter, offset_parameter, limit_parameter},
       "", "Places", reading(services, list_places<true>)},
      {"GET", "/schemas/guids/{guid}", "Gives a schema by its GUID",
       {format_parameter}, "", "Schema", reading(services, get_schema)},
      {"GET", "/schemas/guids/{guid}/ids", "Gives the id for a GUID",
       {}, "", "Ids", reading(services, list_guid_ids)},
      {"GET", "/contexts", "Lists the one context",
       {}, "", "Names", reading(services, list_contexts)},
      {"GET", "/associations/resources/{namespace}/{name}",
       "Answers 404: associations are not supported",
       {}, "", "", reading(services, refuse_associations)},
      {"POST", "/associations", "Answers 404: associations are not supported",
       {}, "", "", reading(services, refuse_associations)},
  };
  // clang-format on
}

}  // namespace weir::api
