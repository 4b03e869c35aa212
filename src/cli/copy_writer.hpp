#pragma once

#include "cli/loads.hpp"
#include "cli/records.hpp"

namespace weir::cli {

/// Sends JSON values to a stream by COPY, in a transaction that it opens when the first comes. The
/// server's objection to a value is put in terms of the value's file.
class CopyWriter {
 public:
  CopyWriter(SqlConnection& connection, const ProduceOptions& options);
  CopyWriter(const CopyWriter&) = delete;
  /// Rolls back what is not committed.
  ~CopyWriter();

  /// Where a value is from. The views must last until the next commit.
  struct Place {
    std::string_view file;
    std::string_view unit;
    int64_t number = 0;
  };

  [[nodiscard]] Status write(ByteView value, const Stamp& stamp, const Place& place);
  /// Fails as `outcome_unknown` if the connection is lost before the answer.
  [[nodiscard]] Status commit();
  [[nodiscard]] int64_t committed() const { return committed_; }

 private:
  /// Values from this one on, up to the next run, follow each other in their file.
  struct Run {
    int64_t first_value = 0;
    Place place;
  };

  Status begin();
  void append_stamp(const Stamp& stamp);
  [[nodiscard]] Status locate(const Rows& refusal) const;

  SqlConnection& connection_;
  std::string statement_;
  /// The fields that are the same on every line.
  std::string constants_;
  bool is_in_transaction_ = false;
  bool is_copying_ = false;
  Bytes buffer_;
  std::vector<Run> runs_;
  int64_t written_ = 0;
  int64_t committed_ = 0;
};

}  // namespace weir::cli
