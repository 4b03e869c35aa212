#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "dialect/failure.hpp"
#include "sql/copy_options.hpp"

/// Cuts the untrusted data of a COPY into rows and fields.
namespace weir::sql {

/// What the binary format starts with, before its flags and the length of an extension.
constexpr ByteView binary_copy_signature("PGCOPY\n\377\r\n\0", 11);

/// The message for a row that has too few fields.
constexpr std::string_view missing_copy_data = "missing data";

/// Gives the characters that the text format's backslashes stand for.
[[nodiscard]] std::string unescape_copy_text(std::string_view text);

/// Whole rows.
struct CopyBlock {
  Bytes data;
  /// The line that it starts on, or in the binary format the row, from 1.
  size_t first_line = 1;
};

/// Gathers data into blocks, which can then be parsed on any thread. It drops a byte-order mark,
/// the binary header, and what follows a mark of the end.
class CopySplitter {
 public:
  CopySplitter(const CopyOptions& options, size_t max_row_bytes)
      : options_(options), max_row_bytes_(max_row_bytes) {}

  [[nodiscard]] Outcome<void> add(ByteView data);
  /// There is no more data, so the last row needs no line end.
  [[nodiscard]] Outcome<void> finish();
  [[nodiscard]] size_t whole_bytes() const { return whole_; }
  /// The whole rows so far, which may be none.
  [[nodiscard]] CopyBlock take();
  /// The line on which the data that has not been taken starts.
  [[nodiscard]] size_t line() const { return line_; }

 private:
  [[nodiscard]] Outcome<bool> skip_preamble();
  void scan_lines();
  void scan_quoted();
  [[nodiscard]] Outcome<void> scan_binary();
  /// Notes the line end at `place`, which is outside quotes.
  void end_line(size_t place);

  const CopyOptions& options_;
  const size_t max_row_bytes_;
  Bytes pending_;
  /// Places in `pending_`: the end of its last whole row, and how far it has been searched.
  size_t whole_ = 0;
  size_t scanned_ = 0;
  size_t line_ = 1;
  size_t whole_rows_ = 0;
  bool has_begun_ = false;
  bool has_ended_ = false;
  bool in_quotes_ = false;
};

struct CopyField {
  ByteView text;
  bool is_null = false;
  bool is_quoted = false;
};

/// Reads the rows of a block, and rewrites it in place as it removes escapes and quotes.
class CopyRowReader {
 public:
  CopyRowReader(const CopyOptions& options, CopyBlock& block)
      : options_(options),
        next_(block.data.data()),
        end_(next_ + block.data.size()),
        next_line_(block.first_line) {}

  [[nodiscard]] bool has_more() const { return next_ != end_; }
  /// Fills all of `fields`, which point into the block, or says that the row has more or fewer. In
  /// the JSON format the last takes the rest of the line as it is.
  [[nodiscard]] Outcome<void> read(std::span<CopyField> fields);
  /// Passes over one row, whatever its fields.
  [[nodiscard]] Outcome<void> skip();
  /// Passes over lines that hold only white space.
  void skip_blank_lines();

  /// Where the row that was read last starts, and how many of its fields were read.
  [[nodiscard]] size_t line() const { return line_; }
  [[nodiscard]] size_t field_count() const { return field_count_; }

 private:
  /// Each of these returns whether the row has another field.
  [[nodiscard]] Outcome<bool> read_field(CopyField& field, bool is_last);
  [[nodiscard]] Outcome<bool> read_escaped(CopyField& field);
  [[nodiscard]] Outcome<bool> read_csv(CopyField& field);
  [[nodiscard]] Outcome<bool> end_field();

  [[nodiscard]] char* find_first_of(char special) const;
  [[nodiscard]] Outcome<char*> unquote(char* out);
  [[nodiscard]] Outcome<void> read_binary(std::span<CopyField> fields);

  const CopyOptions& options_;
  char* next_;
  char* const end_;
  size_t next_line_;
  size_t line_ = 0;
  size_t field_count_ = 0;
};

}  // namespace weir::sql
