#pragma once

#include <string>
#include <vector>

#include "dialect/failure.hpp"

namespace weir::sql {

/// The columns that an option of COPY applies to.
struct ColumnChoice {
  bool is_all = false;
  std::vector<std::string> names;

  [[nodiscard]] bool is_empty() const { return !is_all && names.empty(); }
  /// Which of a COPY's columns are chosen. Fails if a name is not among them.
  [[nodiscard]] Outcome<std::vector<bool>> among(const std::vector<std::string>& columns) const;
};

/// PostgreSQL's options, with the defaults of the format filled in.
struct CopyOptions {
  enum class Format { text, csv, binary, json };
  enum class Header { none, present, matched };

  Format format = Format::text;
  Header header = Header::none;
  char delimiter = '\t';
  char quote = '"';
  char escape = '"';
  std::string null = "\\N";
  ColumnChoice force_quote;
  ColumnChoice force_not_null;
  ColumnChoice force_null;
  /// For JSON: the fields, if not empty, that records take their key and their timestamp from.
  std::string key_field;
  std::string timestamp_field;
};

}  // namespace weir::sql
