#include "registry/records.hpp"

#include "base/encoding.hpp"
#include "streams/state_log.hpp"

namespace weir::registry {
namespace {

enum class RecordKind : uint8_t { schema = 1, version = 2, policy = 3 };
constexpr uint8_t value_version = 1;

streams::StateChange encode_one(TenantId tenant, const SchemaRecord& record) {
  return {encode(RecordKind::schema, tenant, record.id),
          encode(value_version, record.guid, record.content)};
}

streams::StateChange encode_one(TenantId tenant, const VersionRecord& record) {
  const auto& [number, id, is_deleted, is_declared] = record.version;
  streams::StateChange change{encode(RecordKind::version, tenant, record.subject, number)};
  if (!record.is_erased) change.value = encode(value_version, id, is_deleted, is_declared);
  return change;
}

streams::StateChange encode_one(TenantId tenant, const PolicyRecord& record) {
  streams::StateChange change{encode(RecordKind::policy, tenant, record.subject)};
  if (record.policy != Policy()) change.value = encode(value_version, record.policy);
  return change;
}

template <typename... Values>
bool decode_value(ByteView value, Values&... values) {
  uint8_t version = 0;
  return decode(value, version, values...) && version == value_version;
}

bool decode_one(ByteView key, std::optional<ByteView> value, SchemaRecord& record) {
  return decode(key, record.id) && value && decode_value(*value, record.guid, record.content) &&
         record.guid.size() == guid_bytes && record.content.format >= schema::Format::avro &&
         record.content.format <= schema::Format::json;
}

bool decode_one(ByteView key, std::optional<ByteView> value, VersionRecord& record) {
  auto& [number, id, is_deleted, is_declared] = record.version;
  record.is_erased = !value;
  return decode(key, record.subject, number) &&
         (!value || decode_value(*value, id, is_deleted, is_declared));
}

bool decode_one(ByteView key, std::optional<ByteView> value, PolicyRecord& record) {
  const Policy& policy = record.policy;
  return decode(key, record.subject) && (!value || decode_value(*value, record.policy)) &&
         policy.level <= Level::full_transitive && policy.normalization <= Normalization::always &&
         policy.mode <= Mode::read_only_override;
}

}  // namespace

streams::StateChange encode_record(TenantId tenant, const Record& record) {
  return std::visit([&](const auto& one) { return encode_one(tenant, one); }, record);
}

Result<std::pair<TenantId, Record>> decode_record(ByteView key, std::optional<ByteView> value) {
  std::pair<TenantId, Record> decoded;
  auto& [tenant, record] = decoded;
  RecordKind kind{};
  Decoder decoder(key);
  decoder(kind, tenant);
  const ByteView rest = decoder.rest();
  if ((kind == RecordKind::schema && decode_one(rest, value, record.emplace<SchemaRecord>())) ||
      (kind == RecordKind::version && decode_one(rest, value, record.emplace<VersionRecord>())) ||
      (kind == RecordKind::policy && decode_one(rest, value, record.emplace<PolicyRecord>()))) {
    return decoded;
  }
  return fail(ErrorCode::unsupported,
              "a record of the schema registry is in a format that this version cannot read; run "
              "the version of Weir that wrote this data directory, or a later one");
}

}  // namespace weir::registry
