#include "txn/records.hpp"

#include "base/encoding.hpp"

namespace weir::txn {

namespace {

enum class Kind : uint8_t { transactional_id = 1 };
constexpr uint8_t value_version = 1;

}  // namespace

streams::StateChange encode_record(const Key& key, const std::optional<Record>& record) {
  return {encode(Kind::transactional_id, key),
          record.transform([](const Record& value) { return encode(value_version, value); })};
}

Result<std::pair<Key, std::optional<Record>>> decode_record(ByteView key,
                                                            std::optional<ByteView> value) {
  Kind kind{};
  uint8_t version = 0;
  std::pair<Key, std::optional<Record>> decoded;
  auto& [name, record] = decoded;
  if (decode(key, kind, name) && kind == Kind::transactional_id &&
      (!value || (decode(*value, version, record.emplace()) && version == value_version &&
                  record->stage <= Stage::aborted))) {
    return decoded;
  }
  return fail(ErrorCode::unsupported,
              "a transaction's stored record is in a format that this version cannot read; run the "
              "version of Weir that wrote this data directory, or a later one");
}

PartitionId partition_of(const Key& key, int32_t partition_count) {
  return PartitionId(static_cast<int32_t>(crc32c(encode(key)) % partition_count));
}

}  // namespace weir::txn
