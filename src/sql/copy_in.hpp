#pragma once

#include <optional>

#include "base/bytes.hpp"
#include "sql/write_statement.hpp"

namespace weir::sql {

class Workspace;

/// The client's side of a COPY FROM STDIN.
class CopySource {
 public:
  virtual ~CopySource() = default;

  /// Asks the client for rows of this many columns.
  virtual void begin(size_t column_count, bool is_binary) = 0;
  /// The next data, valid until the next call, or nothing at the end. Blocks.
  [[nodiscard]] virtual Outcome<std::optional<ByteView>> next() = 0;
  /// Reads a field of the binary format. Thread-safe.
  [[nodiscard]] virtual Outcome<Argument> decode(Type type, ByteView field) const = 0;
};

/// Adds the client's rows to the transaction's writes, in order, and returns how many there were.
/// After a failure, which names the first line at fault, some may be among them.
[[nodiscard]] Outcome<size_t> copy_in(Workspace& workspace, const Copy& copy, CopySource& source);

}  // namespace weir::sql
