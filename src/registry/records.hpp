#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "registry/service.hpp"

namespace weir::streams {
struct StateChange;
}

/// What the registry stores. docs/registry.md describes the bytes.
namespace weir::registry {

enum class Level : uint8_t {
  unset = 0,
  none = 1,
  backward = 2,
  backward_transitive = 3,
  forward = 4,
  forward_transitive = 5,
  full = 6,
  full_transitive = 7,
};

enum class Mode : uint8_t {
  unset = 0,
  read_write = 1,
  read_only = 2,
  importing = 3,
  /// Set for the whole registry, it wins over the subjects' own modes.
  read_only_override = 4,
};

enum class Normalization : uint8_t { unset = 0, on_request = 1, always = 2 };

/// Of one subject, or of the whole registry.
struct Policy {
  Level level = Level::unset;
  Normalization normalization = Normalization::unset;
  Mode mode = Mode::unset;

  void fields(this auto& self, auto& visit) { visit(self.level, self.normalization, self.mode); }
  friend bool operator==(const Policy&, const Policy&) = default;
};

/// A reference from one schema to another.
struct Link {
  std::string name;
  std::string subject;
  int32_t version = 0;
  /// What that version was when the link was made, which outlasts the version.
  SchemaId id;

  void fields(this auto& self, auto& visit) {
    visit(self.name, self.subject, self.version, self.id);
  }
  friend bool operator==(const Link&, const Link&) = default;
};

/// All that makes two schemas the same one.
struct Content {
  schema::Format format = schema::Format::avro;
  std::string text;
  std::vector<Link> links;

  void fields(this auto& self, auto& visit) { visit(self.format, self.text, self.links); }
  friend bool operator==(const Content&, const Content&) = default;
};

constexpr size_t guid_bytes = 16;

struct SchemaRecord {
  SchemaId id;
  Bytes guid;
  Content content;
};

struct VersionRecord {
  std::string subject;
  Version version;
  /// The version is deleted for good, and only its number counts.
  bool is_erased = false;
};

struct PolicyRecord {
  /// Empty for the whole registry.
  std::string subject;
  Policy policy;
};

using Record = std::variant<SchemaRecord, VersionRecord, PolicyRecord>;

/// To be stored atomically, and applied in order.
struct Changes {
  std::vector<Record> records;
};

[[nodiscard]] streams::StateChange encode_record(TenantId tenant, const Record& record);
[[nodiscard]] Result<std::pair<TenantId, Record>> decode_record(ByteView key,
                                                                std::optional<ByteView> value);

}  // namespace weir::registry
