#include "groups/records.hpp"

#include "base/encoding.hpp"

namespace weir::groups {

namespace {

using streams::StateChange;

enum class Kind : uint8_t {
  group = 1,
  offset = 2,
  epoch = 3,
  assignee = 4,
  pending = 5,
  outcome = 6
};
constexpr uint8_t first_version = 1;
constexpr uint8_t ordered_offset_version = 2;

template <typename Value>
std::optional<Bytes> encode_value(const std::optional<Value>& value) {
  if (!value) return std::nullopt;
  return encode(first_version, *value);
}

template <typename... Fields>
bool decode_version(uint8_t expected, std::optional<ByteView> bytes, Fields&... fields) {
  uint8_t version = 0;
  return bytes && decode(*bytes, version, fields...) && version == expected;
}

template <typename Value>
bool decode_value(std::optional<ByteView> bytes, std::optional<Value>& value) {
  return !bytes || decode_version(first_version, bytes, value.emplace());
}

struct Encoding {
  const GroupKey& group;

  StateChange operator()(const GroupRecord& record) const {
    return {encode(Kind::group, group), encode_value(record.value)};
  }
  StateChange operator()(const OffsetRecord& record) const {
    return {encode(Kind::offset, group, record.partition),
            record.value && record.order > 0
                ? encode(ordered_offset_version, *record.value, record.order)
                : encode_value(record.value)};
  }
  StateChange operator()(const EpochRecord& record) const {
    return {encode(Kind::epoch, group), encode_value(record.value)};
  }
  StateChange operator()(const AssigneeRecord& record) const {
    return {
        encode(Kind::assignee, group, record.id),
        record.value.transform([](const Bytes& value) { return encode(first_version) + value; })};
  }
  StateChange operator()(const PendingRecord& record) const {
    return {encode(Kind::pending, group, record.producer, record.partition),
            encode(first_version, record.epoch, record.committed, record.order)};
  }
  StateChange operator()(const OutcomeRecord& record) const {
    return {encode(Kind::outcome, group, record.producer), encode(first_version, record.commits)};
  }
};

struct Decoding {
  /// What follows the group in the key.
  ByteView key;
  std::optional<ByteView> value;

  bool operator()(GroupRecord& record) const {
    return key.empty() && decode_value(value, record.value);
  }
  bool operator()(OffsetRecord& record) const {
    return decode(key, record.partition) &&
           (decode_value(value, record.value) ||
            decode_version(ordered_offset_version, value, record.value.emplace(), record.order));
  }
  bool operator()(EpochRecord& record) const {
    if (!key.empty() || !decode_value(value, record.value)) return false;
    return !value || record.value->type == GroupType::consumer ||
           record.value->type == GroupType::share;
  }
  bool operator()(AssigneeRecord& record) const {
    std::optional<StoredAssignee> assignee;
    if (!decode(key, record.id) || !decode_value(value, assignee)) return false;
    if (assignee) record.value = encode(*assignee);
    return true;
  }
  bool operator()(PendingRecord& record) const {
    return decode(key, record.producer, record.partition) &&
           decode_version(first_version, value, record.epoch, record.committed, record.order);
  }
  bool operator()(OutcomeRecord& record) const {
    return decode(key, record.producer) && decode_version(first_version, value, record.commits);
  }
};

std::optional<Record> blank_record(Kind kind) {
  switch (kind) {
    case Kind::group:
      return GroupRecord();
    case Kind::offset:
      return OffsetRecord();
    case Kind::epoch:
      return EpochRecord();
    case Kind::assignee:
      return AssigneeRecord();
    case Kind::pending:
      return PendingRecord();
    case Kind::outcome:
      return OutcomeRecord();
  }
  return std::nullopt;
}

}  // namespace

StateChange encode_record(const GroupKey& group, const Record& record) {
  return std::visit(Encoding{group}, record);
}

Result<std::pair<GroupKey, Record>> decode_record(ByteView key, std::optional<ByteView> value) {
  Kind kind{};
  GroupKey group;
  Decoder decoder(key);
  decoder(kind, group);
  std::optional<Record> record = blank_record(kind);
  if (decoder.ok() && record && std::visit(Decoding{decoder.rest(), value}, *record)) {
    return std::pair(std::move(group), std::move(*record));
  }
  return fail(ErrorCode::unsupported,
              "a consumer group's stored record is in a format that this version cannot read; run "
              "the version of Weir that wrote this data directory, or a later one");
}

PartitionId partition_of(const GroupKey& group, int32_t partition_count) {
  return PartitionId(static_cast<int32_t>(crc32c(encode(group)) % partition_count));
}

}  // namespace weir::groups
