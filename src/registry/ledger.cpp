#include "registry/ledger.hpp"

#include <algorithm>
#include <ranges>

namespace weir::registry {
namespace {

constexpr size_t bytes_per_schema = 4 * kib;
/// A parsed schema and its columns, for each byte of its own text and of the texts that it uses.
/// Records of many short fields take 20 to 36 times their text.
constexpr size_t bytes_per_own_byte = 40;
constexpr size_t bytes_per_used_byte = 8;

/// Of a version, a policy or a link, with its share of the indexes.
size_t bytes_of_entry(std::string_view subject) { return 256 + 2 * subject.size(); }

template <typename Map, typename Key>
const StoredSchema* schema_at(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

std::unexpected<Error> lost_schema(SchemaId id) {
  return fail(ErrorCode::damaged,
              "the schema registry refers to schema {}, which it does not have; restore the data "
              "directory from a backup",
              id);
}

}  // namespace

StoredSchema::StoredSchema(SchemaRecord record, std::vector<const StoredSchema*> targets,
                           const Limits& limits)
    : SchemaRecord(std::move(record)), targets_(std::move(targets)), limits_(limits) {
  for (const StoredSchema* target : targets_) depth_ = std::max(depth_, target->depth_ + 1);
}

const Result<schema::DefinitionHandle>& StoredSchema::definition() const {
  std::call_once(parsed_, [this] {
    definition_ = parse(content, targets_, limits_);
    if (definition_) return;
    const Error& error = definition_.error();
    definition_ = fail(error.code, "stored schema {} cannot be read: {}", id, error.message);
  });
  return definition_;
}

Result<schema::DefinitionHandle> parse(const Content& content,
                                       std::span<const StoredSchema* const> targets,
                                       const Limits& limits) {
  std::vector<schema::Reference> references;
  for (size_t index = 0; index < targets.size(); ++index) {
    WEIR_LET(target, targets[index]->definition());
    references.push_back({content.links[index].name, std::move(target)});
  }
  return language_of(content.format).parse(content.text, references, limits);
}

Status Ledger::apply(Record record) {
  return std::visit([this](auto& one) { return store(std::move(one)); }, record);
}

Status Ledger::store(SchemaRecord record) {
  if (by_id_.contains(record.id)) return {};
  for (const Link& link : record.content.links) {
    if (!by_id_.contains(link.id)) return lost_schema(link.id);
  }
  used_bytes_ += bytes_of(record.content);
  std::vector<const StoredSchema*> targets = targets_of(record.content);
  const StoredSchema& stored =
      schemas_.emplace_back(std::move(record), std::move(targets), limits_);
  by_id_.emplace(stored.id, &stored);
  by_guid_.emplace(stored.guid, &stored);
  by_text_[stored.content.text].push_back(&stored);
  highest_id_ = std::max(highest_id_, stored.id);
  for (const Link& link : stored.content.links) {
    referrers_[{link.subject, link.version}].insert(stored.id);
  }
  return {};
}

Status Ledger::store(VersionRecord record) {
  const Version& version = record.version;
  if (!record.is_erased && !by_id_.contains(version.id)) return lost_schema(version.id);
  const Place place{record.subject, version.number};
  std::vector<Version>& versions = subjects_[record.subject];
  auto position = std::ranges::lower_bound(versions, version.number, {}, &Version::number);
  if (position != versions.end() && position->number == version.number) {
    places_[position->id].erase(place);
    position = versions.erase(position);
    used_bytes_ -= bytes_of_entry(record.subject);
  }
  if (!record.is_erased) {
    versions.insert(position, version);
    places_[version.id].insert(place);
    used_bytes_ += bytes_of_entry(record.subject);
  }
  if (versions.empty()) subjects_.erase(record.subject);
  return {};
}

Status Ledger::store(PolicyRecord record) {
  used_bytes_ -= policies_.erase(record.subject) * bytes_of_entry(record.subject);
  if (record.policy == Policy()) return {};
  used_bytes_ += bytes_of_entry(record.subject);
  policies_.emplace(std::move(record.subject), record.policy);
  return {};
}

void Ledger::for_each_record(const std::function<void(const Record&)>& take) const {
  for (const SchemaRecord& stored : schemas_) take(stored);
  for (const auto& [subject, versions] : subjects_) {
    for (const Version& version : versions) take(VersionRecord{subject, version});
  }
  for (const auto& [subject, policy] : policies_) take(PolicyRecord{subject, policy});
}

size_t Ledger::bytes_of(const Content& content) const {
  size_t bytes = bytes_per_schema + bytes_per_own_byte * content.text.size();
  for (const Link& link : content.links) bytes += link.name.size() + bytes_of_entry(link.subject);
  std::set<const StoredSchema*> seen;
  for (std::vector<const StoredSchema*> due = targets_of(content); !due.empty();) {
    const StoredSchema* used = due.back();
    due.pop_back();
    if (!seen.insert(used).second) continue;
    bytes += bytes_per_used_byte * used->content.text.size();
    due.insert(due.end(), used->targets().begin(), used->targets().end());
  }
  return bytes;
}

size_t Ledger::growth_bytes(const Record& record) const {
  if (const auto* added = std::get_if<SchemaRecord>(&record)) return bytes_of(added->content);
  if (const auto* set = std::get_if<VersionRecord>(&record)) {
    return version(set->subject, set->version.number) != nullptr ? 0 : bytes_of_entry(set->subject);
  }
  const auto& [subject, policy] = std::get<PolicyRecord>(record);
  return policy == Policy() || policies_.contains(subject) ? 0 : bytes_of_entry(subject);
}

std::span<const Version> Ledger::versions(std::string_view subject) const {
  const auto found = subjects_.find(subject);
  return found == subjects_.end() ? std::span<const Version>() : found->second;
}

const Version* Ledger::version(std::string_view subject, int32_t number) const {
  const std::span<const Version> all = versions(subject);
  const auto found = std::ranges::lower_bound(all, number, {}, &Version::number);
  return found != all.end() && found->number == number ? &*found : nullptr;
}

const Version* Ledger::latest(std::string_view subject) const {
  for (const Version& version : versions(subject) | std::views::reverse) {
    if (!version.is_deleted) return &version;
  }
  return nullptr;
}

const StoredSchema* Ledger::find(SchemaId id) const { return schema_at(by_id_, id); }

const StoredSchema* Ledger::find_guid(ByteView guid) const { return schema_at(by_guid_, guid); }

const StoredSchema* Ledger::find(const Content& content) const {
  const auto found = by_text_.find(content.text);
  if (found == by_text_.end()) return nullptr;
  for (const StoredSchema* stored : found->second) {
    if (stored->content == content) return stored;
  }
  return nullptr;
}

std::vector<const StoredSchema*> Ledger::targets_of(const Content& content) const {
  std::vector<const StoredSchema*> targets;
  targets.reserve(content.links.size());
  for (const Link& link : content.links) targets.push_back(find(link.id));
  return targets;
}

std::vector<Place> Ledger::places_of(SchemaId id, bool with_deleted) const {
  std::vector<Place> places;
  if (const auto found = places_.find(id); found != places_.end()) {
    for (const Place& place : found->second) {
      if (with_deleted || !version(place.first, place.second)->is_deleted) places.push_back(place);
    }
  }
  return places;
}

bool Ledger::has_places(SchemaId id) const {
  const auto found = places_.find(id);
  return found != places_.end() && !found->second.empty();
}

std::vector<SchemaId> Ledger::referrers_of(const Place& place, bool with_deleted) const {
  std::vector<SchemaId> ids;
  if (const auto found = referrers_.find(place); found != referrers_.end()) {
    for (const SchemaId id : found->second) {
      if (!places_of(id, with_deleted).empty()) ids.push_back(id);
    }
  }
  return ids;
}

Policy Ledger::own_policy(std::string_view subject) const {
  const auto found = policies_.find(subject);
  return found == policies_.end() ? Policy() : found->second;
}

Policy Ledger::policy(std::string_view subject) const {
  const Policy general = own_policy("");
  Policy policy{Level::backward, Normalization::on_request, Mode::read_write};
  for (const Policy& set : {general, own_policy(subject)}) {
    if (set.level != Level::unset) policy.level = set.level;
    if (set.normalization != Normalization::unset) policy.normalization = set.normalization;
    if (set.mode != Mode::unset) policy.mode = set.mode;
  }
  if (general.mode == Mode::read_only_override) policy.mode = general.mode;
  return policy;
}

}  // namespace weir::registry
