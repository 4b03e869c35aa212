#include "sql/block_loader.hpp"

#include <fmt/format.h>

#include "dialect/conversion.hpp"
#include "dialect/duckdb_errors.hpp"
#include "rows/column_casts.hpp"
#include "sql/copy_documents.hpp"
#include "sql/runner.hpp"

namespace weir::sql {
namespace {

using duckdb::FlatVector;
using duckdb::LogicalType;
using duckdb::Vector;
using Loaded = std::expected<void, Misfit>;

/// Rows are converted in runs of about this many fields, which stay in the cache.
constexpr size_t fields_per_run = 16 * kib;
/// Short rows can make far more than their size. Past this a block waits for its turn to stage.
constexpr size_t max_unstaged_bytes = 4 * mib;

/// Whether all the fields in `data` are valid text. An escape can stand for any byte.
bool is_sure_text(CopyOptions::Format format, ByteView data) {
  using enum CopyOptions::Format;
  return (format == csv || (format == text && !data.contains('\\'))) && check_utf8(data);
}

/// Parses and casts the rows of a block, a run at a time.
class BlockLoader {
 public:
  virtual ~BlockLoader() = default;
  BlockLoader(const LoadPlan& plan, CopyBlock& block)
      : plan_(plan),
        reader_(plan.options, block),
        checks_each_field_(!is_sure_text(plan.options.format, block.data)) {}

  Outcome<size_t> load(bool is_first) {
    if (is_first && plan_.options.header != CopyOptions::Header::none) {
      if (Outcome<void> read = read_header(); !read) return at_last_line(read.error());
    }
    size_t total = 0;
    for (bool is_last = false; !is_last; total += lines_.size()) {
      WEIR_TRY(plan_.cancel.check());
      const Outcome<void> parsed = parse_run();
      WEIR_TRY(write_run());
      if (!parsed) return at_last_line(parsed.error());
      is_last = !reader_.has_more();
      WEIR_TRY(end_run(is_last));
    }
    return total;
  }

 protected:
  /// Takes the first rows of the run. After a misfit it is given those before that row again.
  virtual Loaded take(duckdb::DataChunk& chunk) = 0;
  virtual Outcome<void> end_run(bool /*is_last*/) { return {}; }

  [[nodiscard]] const LoadPlan& plan() const { return plan_; }
  [[nodiscard]] std::span<const size_t> lines() const { return lines_; }
  [[nodiscard]] ByteView document(size_t row) const {
    return fields_[row * width_ + given_.size()].text;
  }

 private:
  Outcome<void> read_header() {
    if (plan_.options.header == CopyOptions::Header::present) return reader_.skip();
    std::vector<CopyField> names(width_);
    if (!reader_.read(names)) {
      return refuse(Condition::bad_copy_file_format,
                    "wrong number of fields in header line: expected {}", width_);
    }
    for (size_t index = 0; index < width_; ++index) {
      const TargetColumn& column = given_[index];
      if (names[index].text == column.name || names[index].text == column.input.key) continue;
      WEIR_TRY(check_utf8(names[index].text));
      return refuse(Condition::bad_copy_file_format,
                    R"(column name mismatch in header line field {}: got "{:.249}", expected "{}")",
                    index + 1, names[index].text, column.name);
    }
    return {};
  }

  /// Keeps the rows before one that is malformed.
  Outcome<void> parse_run() {
    const size_t max_rows = std::clamp<size_t>(fields_per_run / width_, 1, STANDARD_VECTOR_SIZE);
    lines_.clear();
    while (lines_.size() < max_rows) {
      if (plan_.reads_documents()) reader_.skip_blank_lines();
      if (!reader_.has_more()) break;
      const size_t start = lines_.size() * width_;
      if (fields_.size() < start + width_) fields_.resize(start + width_);
      if (Outcome<void> read = reader_.read(std::span(fields_).subspan(start, width_)); !read) {
        if (read.error().message == missing_copy_data && reader_.field_count() < given_.size()) {
          read.error().message +=
              fmt::format(R"( for column "{}")", given_[reader_.field_count()].name);
        }
        return read;
      }
      lines_.push_back(reader_.line());
    }
    return {};
  }

  /// Columns are converted one after another, so a later one may have a fault in an earlier row.
  Outcome<void> write_run() {
    std::optional<Misfit> first;
    for (size_t count = lines_.size(); count > 0;) {
      Loaded written = write_rows(count);
      if (written) break;
      first = std::move(written).error();
      count = std::min(first->row, count - 1);
    }
    if (!first) return {};
    return std::unexpected(plan_.at_line(std::move(first->failure), lines_[first->row]));
  }

  Loaded write_rows(size_t count) {
    duckdb::DataChunk chunk;
    chunk.data.reserve(plan_.write.columns().size());
    for (size_t index = 0; index < given_.size(); ++index) {
      WEIR_LET(source, read_column(index, count));
      WEIR_LET(converted,
               rows::convert_for(plan_.context, given_[index].cast_target(), source, count));
      chunk.data.push_back(std::move(converted));
    }
    chunk.SetCardinality(count);
    return take(chunk);
  }

  /// The fields as text, or in the binary format as the type in which clients get the column.
  std::expected<Vector, Misfit> read_column(size_t index, size_t count) const {
    const TargetColumn& column = given_[index];
    const bool is_binary = plan_.options.format == CopyOptions::Format::binary;
    const Type type = is_binary ? client_type(column.type) : Type::text;
    const bool is_spelt = type == Type::text || type == Type::json || type == Type::numeric;
    Vector values(is_spelt         ? LogicalType::VARCHAR
                  : is_array(type) ? column.type
                                   : sample_value(type).type(),
                  count);
    const bool is_forced = plan_.forces_null[index] || plan_.forces_not_null[index];
    size_t row = 0;
    const Outcome<void> read = catching([&] {
      for (; row < count; ++row) {
        const CopyField& field = fields_[row * width_ + index];
        if (is_forced ? is_forced_null(field, index) : field.is_null) {
          FlatVector::SetNull(values, row, true);
        } else if (type == Type::text) {
          if (checks_each_field_) or_raise(check_utf8(field.text));
          FlatVector::GetData<duckdb::string_t>(values)[row] = {
              field.text.data(), static_cast<uint32_t>(field.text.size())};
        } else {
          store(plan_.context, type, or_raise(plan_.source.decode(type, field.text)), values, row);
        }
      }
    });
    if (!read) return std::unexpected(Misfit{row, rows::in_column(read.error(), column.name)});
    return values;
  }

  [[nodiscard]] bool is_forced_null(const CopyField& field, size_t index) const {
    if (field.is_null) return !plan_.forces_not_null[index];
    return plan_.forces_null[index] && field.text == plan_.options.null;
  }

  [[nodiscard]] std::unexpected<Failure> at_last_line(const Failure& failure) const {
    return std::unexpected(plan_.at_line(failure, reader_.line()));
  }

  const LoadPlan& plan_;
  const std::span<const TargetColumn> given_ = plan_.write.given();
  const size_t width_ = plan_.field_count();
  CopyRowReader reader_;
  const bool checks_each_field_;
  /// Of the run of rows at hand.
  std::vector<CopyField> fields_;
  std::vector<size_t> lines_;
};

class BatchLoader final : public BlockLoader {
 public:
  BatchLoader(const LoadPlan& plan, CopyBlock& block, const BatchSink& sink)
      : BlockLoader(plan, block),
        sink_(sink),
        encoder_(plan.streams, plan.write.target()->stream, plan.write.target()->layout, plan.now) {
  }

 private:
  Loaded take(duckdb::DataChunk& chunk) override {
    if (plan().reads_documents()) {
      std::vector<ingest::Document> documents(chunk.size());
      for (size_t row = 0; row < chunk.size(); ++row) documents[row].text = document(row);
      return write_documents(plan(), chunk, documents, encoder_);
    }
    WEIR_TRY(plan().write.add_defaults(plan().context, chunk));
    return encoder_.write(plan().write.inputs(), chunk).transform_error(to_misfit);
  }

  Outcome<void> end_run(bool is_last) override {
    for (ingest::Encoded& encoded : encoder_.take(is_last)) {
      unstaged_bytes_ += unstaged_.emplace_back(std::move(encoded)).batch.size();
    }
    if (!is_last && unstaged_bytes_ < max_unstaged_bytes) return {};
    unstaged_bytes_ = 0;
    return sink_(std::exchange(unstaged_, {}));
  }

  const BatchSink& sink_;
  ingest::RowEncoder encoder_;
  std::vector<ingest::Encoded> unstaged_;
  size_t unstaged_bytes_ = 0;
};

class ChunkLoader final : public BlockLoader {
 public:
  ChunkLoader(const LoadPlan& plan, CopyBlock& block, const ChunkSink& sink)
      : BlockLoader(plan, block), sink_(sink) {}

 private:
  Loaded take(duckdb::DataChunk& chunk) override {
    sink_(chunk, lines());
    return {};
  }

  const ChunkSink& sink_;
};

}  // namespace

Failure LoadPlan::at_line(Failure failure, size_t line) const {
  failure.context = fmt::format("COPY {}, line {}{}{}", write.target()->table, line,
                                failure.column.empty() ? "" : ", column ", failure.column);
  return failure;
}

Outcome<size_t> load_block(const LoadPlan& plan, CopyBlock& block, bool is_first,
                           const BatchSink& sink) {
  return BatchLoader(plan, block, sink).load(is_first);
}

Outcome<size_t> read_block(const LoadPlan& plan, CopyBlock& block, bool is_first,
                           const ChunkSink& sink) {
  return ChunkLoader(plan, block, sink).load(is_first);
}

}  // namespace weir::sql
