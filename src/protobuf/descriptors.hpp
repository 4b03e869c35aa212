#pragma once

#include "base/result.hpp"
#include "protobuf/model.hpp"

/// What libprotobuf does for Weir.
namespace weir::protobuf {

/// `text` is untrusted: a .proto file, or a FileDescriptorProto in base64.
[[nodiscard]] Result<std::shared_ptr<const File>> load_file(ByteView text, Imports imports,
                                                            const Limits& limits);

/// The file's text with its imports, fields, enum values and reserved numbers in order.
[[nodiscard]] std::string sorted_text(const File& file);

/// Encodes a file's messages from Protobuf's JSON form. Not thread-safe.
class JsonEncoder {
 public:
  explicit JsonEncoder(const File& file);
  ~JsonEncoder();

  [[nodiscard]] Status append(const Message& message, ByteView json, Bytes& to);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::protobuf
