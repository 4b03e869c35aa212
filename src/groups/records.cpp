#include "groups/records.hpp"

#include "base/encoding.hpp"

namespace weir::groups {

namespace {

enum class Kind : uint8_t { group = 1, offset = 2 };
constexpr uint8_t value_version = 1;

template <typename Value>
std::optional<Bytes> encode_value(const std::optional<Value>& value) {
  if (!value) return std::nullopt;
  return encode(value_version, *value);
}

template <typename Value>
bool decode_value(std::optional<ByteView> bytes, std::optional<Value>& value) {
  uint8_t version = 0;
  return !bytes || (decode(*bytes, version, value.emplace()) && version == value_version);
}

}  // namespace

streams::StateChange encode_record(const GroupKey& group, const Record& record) {
  if (const auto* offset = std::get_if<OffsetRecord>(&record)) {
    return {encode(Kind::offset, group, offset->partition), encode_value(offset->value)};
  }
  return {encode(Kind::group, group), encode_value(std::get<GroupRecord>(record).value)};
}

Result<std::pair<GroupKey, Record>> decode_record(ByteView key, std::optional<ByteView> value) {
  Kind kind{};
  GroupKey group;
  if (OffsetRecord record; decode(key, kind, group, record.partition) && kind == Kind::offset &&
                           decode_value(value, record.value)) {
    return std::pair(std::move(group), Record(std::move(record)));
  }
  if (GroupRecord record;
      decode(key, kind, group) && kind == Kind::group && decode_value(value, record.value)) {
    return std::pair(std::move(group), Record(std::move(record)));
  }
  return fail(ErrorCode::unsupported,
              "a consumer group's stored record is in a format that this version cannot read; run "
              "the version of Weir that wrote this data directory, or a later one");
}

PartitionId partition_of(const GroupKey& group, int32_t partition_count) {
  return PartitionId(static_cast<int32_t>(crc32c(encode(group)) % partition_count));
}

}  // namespace weir::groups
