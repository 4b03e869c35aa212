#include "queues/records.hpp"

#include "base/encoding.hpp"

namespace weir::queues {

namespace {

enum class Kind : uint8_t { deliveries = 1 };
constexpr uint8_t value_version = 1;

}  // namespace

streams::StateChange encode_record(const Record& record) {
  const auto encode_value = [](const auto& value) { return encode(value_version, value); };
  return {encode(Kind::deliveries, record.key), record.value.transform(encode_value)};
}

Result<Record> decode_record(ByteView key, std::optional<ByteView> value) {
  Record record;
  Kind kind{};
  uint8_t version = value_version;
  if (decode(key, kind, record.key) &&
      (!value || decode(*value, version, record.value.emplace())) && kind == Kind::deliveries &&
      version == value_version) {
    return record;
  }
  return fail(ErrorCode::unsupported,
              "a queue's stored record is in a format that this version cannot read; run the "
              "version of Weir that wrote this data directory, or a later one");
}

}  // namespace weir::queues
