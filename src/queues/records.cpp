#include "queues/records.hpp"

#include "base/encoding.hpp"

namespace weir::queues {

namespace {

enum class Kind : uint8_t { deliveries = 1 };
constexpr uint8_t value_version = 1;

bool decode_value(ByteView bytes, Record& record) {
  uint8_t version = 0;
  return decode(bytes, version, record.value.emplace(), record.first_added) &&
         version == value_version;
}

}  // namespace

streams::StateChange encode_record(const Record& record) {
  const auto encode_value = [&](const auto& value) {
    return encode(value_version, value, record.first_added);
  };
  return {encode(Kind::deliveries, record.key), record.value.transform(encode_value)};
}

Result<Record> decode_record(ByteView key, std::optional<ByteView> value) {
  Record record;
  Kind kind{};
  if (decode(key, kind, record.key) && kind == Kind::deliveries &&
      (!value || decode_value(*value, record))) {
    return record;
  }
  return fail(ErrorCode::unsupported,
              "a queue's stored record is in a format that this version cannot read; run the "
              "version of Weir that wrote this data directory, or a later one");
}

}  // namespace weir::queues
