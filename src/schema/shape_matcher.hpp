#pragma once

#include <string>
#include <vector>

#include "schema/summary.hpp"

namespace weir::schema {

/// Recognises records that are valid JSON and add nothing to a summary. Nearly all records are of
/// that sort, and following the summary through them is several times faster than parsing them.
/// Not thread-safe.
class ShapeMatcher {
 public:
  explicit ShapeMatcher(size_t max_nesting) : max_nesting_(max_nesting) {}

  /// `object` is as for `JsonParser`. `ignore_new_keys` says that they would not become columns.
  /// Only the summary's guesses at the order of keys are changed.
  [[nodiscard]] bool matches(ByteView object, Summary& summary, bool ignore_new_keys);

 private:
  // Each returns the place after the value, or null if it does not match.
  const char* value(const char* next, Shape& shape, size_t depth);
  const char* container(const char* next, Shape& shape, size_t depth);

  size_t max_nesting_;
  const char* end_ = nullptr;
  std::string scratch_;
  Shape anything_{.kinds = UINT16_MAX, .opaque = true};
  /// For each column, the serial number of the last record that had it.
  std::vector<uint64_t> last_seen_;
  uint64_t serial_ = 0;
};

}  // namespace weir::schema
