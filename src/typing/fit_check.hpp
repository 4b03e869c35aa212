#pragma once

#include "streams/streams.hpp"
#include "typing/record_decoder.hpp"

namespace weir::typing {

/// Whether records may be appended to a stream that has this layout. Not thread-safe.
class FitCheck {
 public:
  FitCheck(const Layout& layout, const catalog::StreamConfig& config);

  /// Why not, naming the field. Keys and values need `record::read_padding_bytes` after them.
  [[nodiscard]] std::optional<std::string> fault(const record::Record& record);

 private:
  std::optional<RecordDecoder> keys_;
  std::optional<RecordDecoder> values_;
  /// What every key must start with.
  Bytes key_frame_;
  /// A column for want of which a record with no value is refused.
  const std::string* required_ = nullptr;
};

/// For `Streams::enforce_declarations`. Both must outlive its last call.
[[nodiscard]] streams::SchemaCheck make_schema_check(streams::Streams& streams,
                                                     const registry::Service& registry);

}  // namespace weir::typing
