#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "registry/records.hpp"

namespace weir::registry {

/// A schema that has been given an id. It never changes, and lives as long as its ledger.
/// Thread-safe.
class StoredSchema : public SchemaRecord {
 public:
  /// `targets` are what the links name, in their order.
  StoredSchema(SchemaRecord record, std::vector<const StoredSchema*> targets, const Limits& limits);

  /// Parses it on the first call.
  [[nodiscard]] const Result<schema::DefinitionHandle>& definition() const;
  [[nodiscard]] std::span<const StoredSchema* const> targets() const { return targets_; }
  /// The length of its longest chain of references.
  [[nodiscard]] size_t depth() const { return depth_; }

 private:
  const std::vector<const StoredSchema*> targets_;
  const Limits& limits_;
  size_t depth_ = 0;
  mutable std::once_flag parsed_;
  mutable Result<schema::DefinitionHandle> definition_;
};

[[nodiscard]] Result<schema::DefinitionHandle> parse(const Content& content,
                                                     std::span<const StoredSchema* const> targets,
                                                     const Limits& limits);

/// A subject and the number of one of its versions.
using Place = std::pair<std::string, int32_t>;

/// One tenant's schemas, subjects and policies, as the stored records leave them. It does no I/O.
/// Its const calls may run together.
class Ledger {
 public:
  /// Each has a version or more, oldest first.
  using Subjects = std::map<std::string, std::vector<Version>, std::less<>>;

  /// `limits` must outlive it. `generation` counts the adoptions of tier 2.
  explicit Ledger(const Limits& limits, uint32_t generation = 0)
      : limits_(limits), generation_(generation) {}
  Ledger(const Ledger&) = delete;

  /// A record may be applied again. Fails as `damaged` if it names a schema that is not here.
  [[nodiscard]] Status apply(Record record);
  /// The records that would build this ledger.
  void for_each_record(const std::function<void(const Record&)>& take) const;

  /// An estimate, which allows for every schema being parsed.
  [[nodiscard]] size_t used_bytes() const { return used_bytes_; }
  /// What applying the record would add to that.
  [[nodiscard]] size_t growth_bytes(const Record& record) const;

  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const Subjects& subjects() const { return subjects_; }
  /// With those that are soft-deleted.
  [[nodiscard]] std::span<const Version> versions(std::string_view subject) const;
  [[nodiscard]] const Version* version(std::string_view subject, int32_t number) const;
  [[nodiscard]] const Version* latest(std::string_view subject) const;

  /// Each is null if there is no such schema. Of several, it is the one stored first.
  [[nodiscard]] const StoredSchema* find(SchemaId id) const;
  [[nodiscard]] const StoredSchema* find(const Content& content) const;
  [[nodiscard]] const StoredSchema* find_guid(ByteView guid) const;
  [[nodiscard]] uint32_t generation() const { return generation_; }
  /// It never falls.
  [[nodiscard]] size_t schema_count() const { return schemas_.size(); }
  [[nodiscard]] SchemaId highest_id() const { return highest_id_; }
  /// The links must be to schemas that are here.
  [[nodiscard]] std::vector<const StoredSchema*> targets_of(const Content& content) const;

  /// The versions that have the schema.
  [[nodiscard]] std::vector<Place> places_of(SchemaId id, bool with_deleted) const;
  [[nodiscard]] bool has_places(SchemaId id) const;
  /// The schemas that refer to the version and are a version themselves, in order.
  [[nodiscard]] std::vector<SchemaId> referrers_of(const Place& place, bool with_deleted) const;

  /// What was set for the subject itself, or with no subject, for the whole registry.
  [[nodiscard]] Policy own_policy(std::string_view subject) const;
  /// What is in force for it. Nothing is unset.
  [[nodiscard]] Policy policy(std::string_view subject) const;

 private:
  Status store(SchemaRecord record);
  Status store(VersionRecord record);
  Status store(PolicyRecord record);
  [[nodiscard]] size_t bytes_of(const Content& content) const;

  const Limits& limits_;
  const uint32_t generation_;
  /// In the order stored, so each comes after those that it refers to.
  std::deque<StoredSchema> schemas_;
  absl::flat_hash_map<SchemaId, const StoredSchema*> by_id_;
  absl::flat_hash_map<ByteView, const StoredSchema*> by_guid_;
  absl::flat_hash_map<ByteView, std::vector<const StoredSchema*>> by_text_;
  SchemaId highest_id_;

  Subjects subjects_;
  absl::flat_hash_map<SchemaId, std::set<Place>> places_;
  std::map<Place, std::set<SchemaId>> referrers_;
  std::map<std::string, Policy, std::less<>> policies_;
  size_t used_bytes_ = 0;
};

}  // namespace weir::registry
