#include "cli/schema_cache.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "cli/discovery.hpp"
#include "json_schema/document.hpp"
#include "registry/service.hpp"

namespace weir::cli {
namespace {

/// Binary data that starts with a zero byte looks framed, with a new id in each record.
constexpr size_t max_misses_per_second = 100;
constexpr size_t max_remembered_paths = 100'000;

std::string escape_path_part(ByteView text) {
  std::string escaped;
  for (const char byte : text) {
    escaped += absl::ascii_isalnum(byte) ? std::string(1, byte)
                                         : fmt::format("%{:02X}", static_cast<uint8_t>(byte));
  }
  return escaped;
}

schema::Format format_called(ByteView name) {
  if (name == "JSON") return schema::Format::json;
  return name == "PROTOBUF" ? schema::Format::protobuf : schema::Format::avro;
}

}  // namespace

Result<const schema::Definition*> SchemaCache::find(const typing::Frame& frame) {
  if (frame.id && frame.id == last_id_) return last_found_;
  if (frame.id && *frame.id <= 0) return nullptr;
  const std::string path = frame.id ? "/schemas/ids/" + std::to_string(*frame.id)
                                    : "/schemas/guids/" + absl::BytesToHexString(frame.guid);
  if (!by_path_.contains(path)) {
    const auto now = std::chrono::steady_clock::now();
    if (now - first_miss_ > std::chrono::seconds(1)) {
      first_miss_ = now;
      misses_ = 0;
    }
    if (misses_ == max_misses_per_second) return nullptr;
    WEIR_LET(fetched, fetch(path));
    misses_ += int{fetched == nullptr};
  }
  const auto found = by_path_.find(path);
  last_id_ = frame.id;
  return last_found_ = found == by_path_.end() ? nullptr : found->second.get();
}

Result<schema::DefinitionHandle> SchemaCache::fetch(const std::string& path) {
  if (const auto known = by_path_.find(path); known != by_path_.end()) return known->second;
  WEIR_LET(answer, http_get(server_url_, path));
  // This also ends a chain of references that leads back here.
  if (by_path_.size() < max_remembered_paths) by_path_[path] = nullptr;
  if (answer.status == 404) return nullptr;
  const auto refuse = [&](ByteView why) {
    return fail(ErrorCode::io, "cannot read the schema at {}: {}; --raw needs no schemas", path,
                why);
  };
  // The server has accepted the schema, under limits that may be above the defaults.
  const Limits limits{.max_nesting = 1'024};
  const auto document = json_schema::Document::parse(answer.body, limits.max_nesting);
  if (answer.status != 200 || !document) {
    return refuse(fmt::format("the registry answers with status {}", answer.status));
  }
  const json_schema::Node& root = (*document)->root;
  std::vector<schema::Reference> references;
  for (const json_schema::Node& reference : root["references"].items) {
    WEIR_LET(target, fetch(fmt::format("/subjects/{}/versions/{}?deleted=true",
                                       escape_path_part(reference.string("subject")),
                                       escape_path_part(reference["version"].text))));
    if (target == nullptr) return refuse("a schema that it refers to is gone");
    references.push_back({std::string(reference.string("name")), target});
  }
  const schema::Language& language =
      registry::language_of(format_called(root.string("schemaType")));
  const auto definition = language.parse(root.string("schema"), references, limits);
  if (!definition) return refuse(definition.error().message);
  return by_path_[path] = *definition;
}

}  // namespace weir::cli
