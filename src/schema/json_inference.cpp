#include "schema/json_inference.hpp"

#include <tuple>

namespace weir::schema {

JsonInference::JsonInference(const Limits& limits, Summary start)
    : limits_(limits), summary_(std::move(start)), matcher_(limits.max_nesting), parser_(limits) {
  note_last_column();
}

bool JsonInference::add(ByteView value, const Appearance& position) {
  const ByteView text = json::trim(value);
  if (!text.starts_with('{')) return text == "null";
  if (matcher_.matches(text, summary_, full_since_ && *full_since_ < position)) return true;

  Result<Summary> record = parser_.summarize(text, position, summary_.root.keys);
  if (!record) return false;
  // The parser made room for every column that there is, and a key that was left out earlier in
  // the run cannot have an earlier appearance now. So this merge loses nothing.
  std::ignore = summary_.merge(*record, limits_);
  note_last_column();
  return true;
}

std::optional<ByteView> JsonInference::fault(ByteView value) {
  const ByteView text = json::trim(value);
  if (text == "null") return std::nullopt;
  if (text.empty()) return "the value is empty";
  if (!text.starts_with('{')) return "the value is not a JSON object";
  if (matcher_.matches(text, summary_, true)) return std::nullopt;
  Result<Summary> record = parser_.summarize(text, {}, summary_.root.keys);
  if (record) return std::nullopt;
  fault_ = std::move(record.error().message);
  return fault_;
}

void JsonInference::note_last_column() {
  if (!summary_.overflowed) return;
  full_since_ = Appearance{};
  for (const Field& field : summary_.root.fields) {
    full_since_ = std::max(*full_since_, field.first_seen);
  }
}

}  // namespace weir::schema
