#pragma once

#include <memory>

#include "base/limits.hpp"
#include "base/result.hpp"
#include "schema/summary.hpp"

namespace weir::schema {

[[nodiscard]] bool is_utf8(ByteView text);

/// Parses any text in full, with simdjson. Not thread-safe.
class JsonParser {
 public:
  explicit JsonParser(const Limits& limits);
  ~JsonParser();

  /// The summary of one record, or why it is not valid JSON. `object` is trimmed, starts with a
  /// brace, and has `record::read_padding_bytes` after it. The keys in `columns` are summarised
  /// even if the record has too many others.
  [[nodiscard]] Result<Summary> summarize(ByteView object, Appearance position,
                                          const KeyIndex& columns);

 private:
  class Walk;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::schema
