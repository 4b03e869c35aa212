#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include "base/limits.hpp"
#include "base/result.hpp"

/// Between the forms in which clients send a schema and libprotobuf's descriptors.
namespace weir::protobuf {

namespace library = google::protobuf;

/// Reads .proto text or base64, and drops what does not belong to the schema itself. It refuses
/// what would cost libprotobuf too much time, memory or stack.
[[nodiscard]] Result<library::FileDescriptorProto> read_source(ByteView text, const Limits& limits);

/// One file, built over the pool that has its imports.
class BuiltFile {
 public:
  explicit BuiltFile(const library::DescriptorPool& imports) : pool_(&imports) {}

  /// Call once.
  [[nodiscard]] Result<const library::FileDescriptor*> build(
      const library::FileDescriptorProto& source);

 private:
  library::DescriptorPool pool_;
};

[[nodiscard]] Result<const library::FileDescriptor*> build_in(
    library::DescriptorPool& pool, const library::FileDescriptorProto& source);

/// The one spelling of a file, in which its messages have the indexes that they have in `source`.
/// It is .proto text, or base64 for the rare file that text cannot express.
[[nodiscard]] Result<std::string> write_source(const library::FileDescriptorProto& source,
                                               const library::DescriptorPool& imports,
                                               const Limits& limits);

void sort_declarations(library::FileDescriptorProto& file);

}  // namespace weir::protobuf
