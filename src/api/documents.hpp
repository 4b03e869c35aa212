#pragma once

#include "api/problem.hpp"
#include "json_schema/syntax.hpp"

namespace weir::api {

/// Finds the values in a body that is one JSON array, or values one after another, as in JSON
/// lines. It only matches brackets, so a value may yet be invalid.
class DocumentSplitter {
 public:
  /// `http::body_padding_bytes` after `body` must be readable.
  explicit DocumentSplitter(ByteView body);

  /// Nothing after the last.
  [[nodiscard]] Answer<std::optional<ByteView>> next();

  /// A failure of the value that `next` gave, which says where that is.
  [[nodiscard]] Problem blame(ByteView document, size_t index, Problem problem) const;

 private:
  [[nodiscard]] const char* end_of_value(const char* from) const;
  [[nodiscard]] std::unexpected<Problem> malformed(std::string_view how) const;
  [[nodiscard]] size_t line_of(const char* place) const;

  const ByteView body_;
  const char* next_;
  const char* end_;
  bool is_array_ = false;
  bool is_first_ = true;
};

/// Finds one member in each of many objects, and reads no further than that. Not thread-safe.
class MemberFinder {
 public:
  MemberFinder(std::string_view name, size_t max_nesting) : name_(name), checker_(max_nesting) {}

  /// A string's own text, or the JSON of anything else, valid until the next call. Nothing if it is
  /// missing or null, or the object is malformed up to it. `object` is a splitter's.
  [[nodiscard]] std::optional<ByteView> find(ByteView object);

 private:
  const std::string name_;
  json_schema::SyntaxChecker checker_;
  std::string scratch_;
};

}  // namespace weir::api
