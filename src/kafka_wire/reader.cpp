#include "kafka_wire/reader.hpp"

#include <limits>

#include "base/varint.hpp"

namespace weir::kafka_wire {

uint64_t Reader::varint() {
  const char* next = rest_.data();
  uint64_t number = 0;
  if (!get_varint(next, next + rest_.size(), number) ||
      number > std::numeric_limits<uint32_t>::max()) {
    reject();
    return 0;
  }
  rest_.remove_prefix(next - rest_.data());
  return number;
}

template <typename Fixed>
std::optional<size_t> Reader::length(bool nullable) {
  const int64_t stated = flexible_ ? static_cast<int64_t>(varint()) - 1 : get<Fixed>();
  if (stated == -1 && nullable) return std::nullopt;
  if (stated < 0 || stated > std::numeric_limits<Fixed>::max() || stated > std::ssize(rest_)) {
    reject();
    return 0;
  }
  return stated;
}
template std::optional<size_t> Reader::length<int32_t>(bool);

void Reader::value(ByteView& text) { text = take(length<int16_t>(false).value_or(0)); }

void Reader::value(std::optional<ByteView>& text, bool nullable) {
  text = length<int16_t>(nullable).transform([this](size_t size) { return take(size); });
}

void Reader::value(Records& records) { records = {take(length<int32_t>(true).value_or(0))}; }

void Reader::bytes(ByteView& data) { data = take(length<int32_t>(false).value_or(0)); }

}  // namespace weir::kafka_wire
