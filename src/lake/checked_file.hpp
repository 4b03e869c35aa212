#pragma once

#include "lake/table.hpp"

namespace weir::tier2 {
class ObjectStore;
}

namespace weir::lake {

/// Of a column that is not nested.
struct Statistics {
  int32_t id = 0;
  /// The field's when the file was written, which may be narrower than it is now.
  Kind kind = Kind::string;
  uint64_t size_bytes = 0;
  uint64_t nulls = 0;
  /// There are none if all values are NULL or one is NaN.
  bool has_bounds = false;
  /// In Iceberg's binary form for single values. Those of long strings are not exact.
  Bytes least;
  Bytes greatest;

  void fields(this auto& self, auto& visit) {
    visit(self.id, self.kind, self.size_bytes, self.nulls, self.has_bounds, self.least,
          self.greatest);
  }
};

/// Puts block checksums and the statistics in front of a Parquet file's footer, where other readers
/// do not look. The result has no name yet.
[[nodiscard]] Object seal(Bytes& parquet, const std::vector<Statistics>& statistics);

/// Reads a file, and gives no byte that it has not checked. If the object is damaged or missing, a
/// call fails as `damaged` and marks the file. Calls block. Thread-safe.
class CheckedFile {
 public:
  /// Reads the tail, with one call to the store.
  [[nodiscard]] static Result<std::shared_ptr<const CheckedFile>> open(tier2::ObjectStore& store,
                                                                       FileHandle file);

  [[nodiscard]] const File& file() const { return *file_; }
  [[nodiscard]] const std::vector<Statistics>& statistics() const { return statistics_; }
  /// Makes one call to the store, or none for the footer.
  [[nodiscard]] Status read(uint64_t position, std::span<char> into) const;

 private:
  CheckedFile(tier2::ObjectStore& store, FileHandle file) : store_(store), file_(std::move(file)) {}

  tier2::ObjectStore& store_;
  const FileHandle file_;
  Bytes tail_;
  Bytes checksums_;
  std::vector<Statistics> statistics_;
};

/// Reads the whole object and checks every byte, with the failures of `CheckedFile`. Blocks.
[[nodiscard]] Status check_file(tier2::ObjectStore& store, const File& file);

}  // namespace weir::lake
