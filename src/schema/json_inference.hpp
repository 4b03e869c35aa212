#pragma once

#include <optional>

#include "schema/json_parser.hpp"
#include "schema/shape_matcher.hpp"

namespace weir::schema {

/// Summarises the values of a run of records. A value decodes if it is a JSON object or `null`.
/// Values need `record::read_padding_bytes` after them. Not thread-safe.
class JsonInference {
 public:
  explicit JsonInference(const Limits& limits, Summary start = {});

  /// Widens the summary to cover `value`. False, with nothing changed, if it does not decode.
  /// Positions must rise from call to call.
  bool add(ByteView value, const Appearance& position);

  /// Why `value` does not decode, if it does not. The reason lasts until the next call.
  [[nodiscard]] std::optional<ByteView> fault(ByteView value);

  [[nodiscard]] const Summary& summary() const { return summary_; }

 private:
  void note_last_column();

  Limits limits_;
  Summary summary_;
  /// Once there is no room for more columns, where the last of them first appeared.
  std::optional<Appearance> full_since_;
  ShapeMatcher matcher_;
  JsonParser parser_;
  std::string fault_;
};

}  // namespace weir::schema
