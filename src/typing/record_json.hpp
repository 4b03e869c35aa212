#pragma once

#include <functional>
#include <memory>
#include <span>

#include "record/cursor.hpp"
#include "schema/definition.hpp"
#include "typing/frame.hpp"

namespace weir::typing {

/// Shows records as JSON, each read with the schema that wrote it. Nothing that it is given needs
/// padding, and nothing that it writes has a line break. Not thread-safe.
class RecordJson {
 public:
  /// Gives the schema with the frame's id or GUID, which must outlive this, or null if there is
  /// none.
  using Finder = std::function<Result<const schema::Definition*>(const Frame&)>;

  /// Without a finder nothing is decoded.
  explicit RecordJson(Finder find);
  ~RecordJson();

  /// Appends a key or value and returns true, unless it names no known schema. Fails as
  /// `unfit_record` if it does not decode, or as the finder does, and then appends nothing.
  [[nodiscard]] Result<bool> append_decoded(Part part, ByteView bytes,
                                            std::span<const record::Header> headers, Bytes& to);

  /// Appends an object with `partition`, `offset`, `timestamp`, `key`, `headers` and `value`; the
  /// record's own headers are ignored. Where there is no schema, a JSON value is embedded, text is
  /// a string, and other bytes go under a name that ends in `_base64`. The same goes for what does
  /// not decode, and `error` says why. Fails only as the finder does.
  [[nodiscard]] Status append_record(PartitionId partition, const record::Record& record,
                                     std::span<const record::Header> headers, Bytes& to);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::typing
