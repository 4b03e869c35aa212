#pragma once

#include <memory>
#include <span>

#include "files/column_type.hpp"
#include "files/options.hpp"
#include "files/source.hpp"

namespace weir::files {

/// How one of a file's columns becomes one of a stream's.
struct Binding {
  size_t source = 0;
  Column target;
  DecimalMark mark = DecimalMark::point;
  DateOrder order = DateOrder::dmy;

  friend bool operator==(const Binding&, const Binding&) = default;
};

/// Hears what share of a file has been read, and fails to stop the reading.
using Progress = std::function<Status(double share)>;
/// Takes a row as a JSON object on one line, with the number of its line or row in the file.
using RowSink = std::function<Status(ByteView object, int64_t place)>;

/// A file of rows and columns. Its source and options must outlive it.
///
/// What it says holds for the rows that it has seen: at first some, and all after `survey` or
/// `read`. So a caller that reads at once saves a pass, but must ask again afterwards, and discard
/// the rows if the answers have changed.
class Table {
 public:
  virtual ~Table() = default;

  [[nodiscard]] virtual const std::string& name() const = 0;
  /// What a row's place counts: `line` or `row`.
  [[nodiscard]] virtual std::string_view unit() const = 0;

  [[nodiscard]] virtual bool has_seen_all() const = 0;
  [[nodiscard]] virtual Status survey(const Progress& progress) = 0;

  /// Names differ in more than case, from each other and from the system columns.
  [[nodiscard]] virtual std::vector<Column> columns() const = 0;
  /// Without names, how many columns the file has, with the empty ones that `columns` leaves out.
  [[nodiscard]] virtual std::optional<size_t> unnamed_width() const { return std::nullopt; }

  /// Completes a binding whose source and target are set. Fails if the values are ambiguous.
  [[nodiscard]] virtual Status settle(Binding& /*binding*/) const { return {}; }
  /// What the user should know of how the file is read.
  [[nodiscard]] virtual std::vector<std::string> remarks(
      std::span<const Binding> /*bindings*/) const {
    return {};
  }

  [[nodiscard]] virtual Status read(std::span<const Binding> bindings, const RowSink& sink,
                                    const Progress& progress) = 0;
};

[[nodiscard]] Result<std::unique_ptr<Table>> open_delimited(const Source& source,
                                                            const Options& options);
[[nodiscard]] Result<std::unique_ptr<Table>> open_parquet(const Source& source);

}  // namespace weir::files
