#pragma once

#include "sql_streams/change_event.hpp"
#include "sql_streams/table_shape.hpp"

namespace weir::sql_streams {

/// Reads the values or the keys of records as some of a table's columns, a chunk at a time.
/// Not thread-safe.
class PartReader {
 public:
  virtual ~PartReader() = default;

  /// Starts a chunk, given an empty vector for each wanted column.
  virtual void begin(std::span<duckdb::Vector* const> vectors) = 0;
  /// Writes a row of the chunk. It gives `from` its operation, and an error unless it has one.
  virtual void read(SystemRow& from, size_t row) = 0;
  /// What the chunk's lists have taken so far.
  [[nodiscard]] virtual size_t list_bytes() const = 0;
  virtual void finish() = 0;
};

/// How `_error` begins if it is about the key.
constexpr ByteView key_error_prefix = "the key: ";

struct ReaderOptions {
  /// By `StreamColumn::index`.
  std::vector<schema::Wanted> wanted;
  Image image = Image::after;
  size_t max_list_bytes = 0;
};

/// The reader must not outlive the shape.
[[nodiscard]] std::unique_ptr<PartReader> make_reader(const TableShape& shape, typing::Part part,
                                                      const ReaderOptions& options,
                                                      const Limits& limits);

}  // namespace weir::sql_streams
