#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>

#include "files/names.hpp"
#include "json_schema/plain.hpp"
#include "schema/column.hpp"

namespace weir::files {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

/// The nearest type that a stream can have.
LogicalType storable(const LogicalType& type) {
  return duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) -> LogicalType {
    switch (part.id()) {
      case LogicalTypeId::SQLNULL:
      case LogicalTypeId::ENUM:
      case LogicalTypeId::TIME_NS:
      case LogicalTypeId::GEOMETRY:
        return LogicalType::VARCHAR;
      case LogicalTypeId::TIMESTAMP_SEC:
      case LogicalTypeId::TIMESTAMP_MS:
        return LogicalType::TIMESTAMP;
      case LogicalTypeId::VARIANT:
        return LogicalType::JSON();
      default:
        return part;
    }
  });
}

ColumnType column_type_of(const LogicalType& type) {
  if (type.id() == LogicalTypeId::SQLNULL) return {};
  // DuckDB calls it FLOAT, which to PostgreSQL, and so to Weir, is a double.
  LogicalType real = LogicalType::FLOAT;
  real.SetAlias("REAL");
  const LogicalType spelled = duckdb::TypeVisitor::VisitReplace(
      storable(type),
      [&](const LogicalType& part) { return part.id() == LogicalTypeId::FLOAT ? real : part; });
  ColumnType described = ColumnType::named(spelled.ToString());
  uint8_t digits = 0;
  uint8_t scale = 0;
  if ((type.IsIntegral() || type.id() == LogicalTypeId::DECIMAL) &&
      type.GetDecimalProperties(digits, scale)) {
    described.whole_digits = digits - scale;
    described.scale = scale;
  }
  return described;
}

/// One for all of the files that are open together.
std::shared_ptr<duckdb::DuckDB> shared_database() {
  static std::weak_ptr<duckdb::DuckDB> shared;
  if (auto database = shared.lock()) return database;
  duckdb::DBConfig config;
  config.options.use_temporary_directory = false;
  for (const char* option : {"autoload_known_extensions", "autoinstall_known_extensions",
                             "enable_external_file_cache"}) {
    config.SetOptionByName(option, false);
  }
  auto database = std::make_shared<duckdb::DuckDB>(nullptr, &config);
  shared = database;
  return database;
}

class ParquetTable final : public Table {
 public:
  explicit ParquetTable(const Source& source)
      : source_(source), path_(fmt::format("'/proc/self/fd/{}'", source.file.get())) {}

  Status inspect() {
    WEIR_LET(head, run(fmt::format("FROM read_parquet({}) LIMIT 0", path_)));
    types_ = head->types;
    names_ = distinct_names(head->names);
    WEIR_LET(count, run(fmt::format("SELECT count(*) FROM read_parquet({})", path_)));
    WEIR_LET(counted, fetch(*count));
    row_count_ = counted->GetValue(0, 0).GetValue<int64_t>();
    // DuckDB reads a column of no type as integers.
    WEIR_LET(untyped, run(fmt::format(
                          "SELECT name FROM parquet_schema({}) WHERE logical_type LIKE 'NullType%'",
                          path_)));
    WEIR_LET(empties, fetch(*untyped));
    for (size_t row = 0; empties && row < empties->size(); ++row) {
      const auto found = std::ranges::find(names_, empties->GetValue(0, row).ToString());
      if (found == names_.end()) continue;
      LogicalType& type = types_[found - names_.begin()];
      if (type == LogicalType::INTEGER) type = LogicalType::SQLNULL;
    }
    // DuckDB would round these to doubles.
    WEIR_LET(wide, run(fmt::format("SELECT name FROM parquet_schema({}) WHERE precision > {}",
                                   path_, max_decimal_digits)));
    WEIR_LET(first, fetch(*wide));
    if (!first) return {};
    return fail(ErrorCode::unsupported,
                "{}: column '{}' is a decimal of over {} digits; write it as text", name(),
                first->GetValue(0, 0).ToString(), max_decimal_digits);
  }

  [[nodiscard]] const std::string& name() const override { return source_.name; }
  [[nodiscard]] std::string_view unit() const override { return "row"; }
  [[nodiscard]] bool has_seen_all() const override { return true; }
  Status survey(const Progress& /*progress*/) override { return {}; }

  [[nodiscard]] std::vector<Column> columns() const override {
    std::vector<Column> columns;
    columns.reserve(names_.size());
    for (size_t place = 0; place < names_.size(); ++place) {
      columns.push_back({names_[place], column_type_of(types_[place])});
    }
    return columns;
  }

  Status read(std::span<const Binding> bindings, const RowSink& sink,
              const Progress& progress) override {
    std::vector<schema::Column> fields;
    std::vector<std::string> selected;
    for (const Binding& binding : bindings) {
      const LogicalType type = type_to_write(binding);
      fields.push_back({.key = binding.target.name, .type = type});
      selected.push_back(fmt::format("CAST({} AS {})", expression_for(binding), type.ToString()));
    }
    WEIR_LET(rows, run(fmt::format("SELECT {} FROM read_parquet({})", absl::StrJoin(selected, ", "),
                                   path_)));
    const std::unique_ptr<schema::PayloadEncoder> encoder =
        json_schema::make_object_encoder(fields);
    for (int64_t done = 0;;) {
      WEIR_LET(chunk, fetch(*rows));
      if (!chunk) return {};
      WEIR_TRY(write_chunk(*chunk, done, *encoder, sink));
      done += static_cast<int64_t>(chunk->size());
      WEIR_TRY(progress(static_cast<double>(done) / static_cast<double>(row_count_)));
    }
  }

 private:
  [[nodiscard]] std::string expression_for(const Binding& binding) const {
    const LogicalType& own = types_[binding.source];
    const Kind kind = binding.target.type.kind;
    std::string column = fmt::format("#{}", binding.source + 1);
    if (own == LogicalType::BLOB && kind == Kind::text) return fmt::format("decode({})", column);
    if (!own.IsIntegral() || kind != Kind::floating) return column;
    return fmt::format(
        "CASE WHEN {0}::DOUBLE::HUGEINT <> {0} THEN error({0} || ' does not fit a double') ELSE "
        "{0} END",
        column);
  }

  /// Only casts that lose nothing are made here. The server refuses what then does not fit.
  [[nodiscard]] LogicalType type_to_write(const Binding& binding) const {
    const LogicalType& own = types_[binding.source];
    const Kind kind = binding.target.type.kind;
    if (kind == Kind::text) return LogicalType::VARCHAR;
    if (kind == Kind::timestamp && own.id() == LogicalTypeId::DATE) return LogicalType::TIMESTAMP;
    return storable(own);
  }

  Status write_chunk(duckdb::DataChunk& chunk, int64_t rows_before, schema::PayloadEncoder& encoder,
                     const RowSink& sink) const {
    std::vector<duckdb::Vector*> vectors;
    chunk.Flatten();
    for (duckdb::Vector& vector : chunk.data) vectors.push_back(&vector);
    encoder.begin(vectors);
    Bytes object;
    for (size_t row = 0; row < chunk.size(); ++row) {
      const int64_t place = rows_before + static_cast<int64_t>(row) + 1;
      object.clear();
      if (const Status written = encoder.write(row, object); !written) {
        return fail(written.error().code, "{} row {}: {}", name(), place, written.error().message);
      }
      WEIR_TRY(sink(object, place));
    }
    return {};
  }

  Result<std::unique_ptr<duckdb::QueryResult>> run(const std::string& statement) {
    std::unique_ptr<duckdb::QueryResult> rows = connection_.SendQuery(statement);
    if (rows->HasError()) return unreadable(rows->GetErrorObject());
    return rows;
  }

  /// Null at the end.
  Result<duckdb::unique_ptr<duckdb::DataChunk>> fetch(duckdb::QueryResult& rows) const {
    duckdb::unique_ptr<duckdb::DataChunk> chunk;
    duckdb::ErrorData error;
    if (!rows.TryFetch(chunk, error)) {
      return unreadable(error.HasError() ? error : rows.GetErrorObject());
    }
    return chunk;
  }

  [[nodiscard]] std::unexpected<Error> unreadable(const duckdb::ErrorData& error) const {
    std::string reason = error.RawMessage().substr(0, error.RawMessage().find('\n'));
    if (const size_t place = reason.find(path_); place != std::string::npos) {
      reason.replace(place, path_.size(), excerpt(name()));
    }
    return fail(ErrorCode::invalid_argument, "{} cannot be read as Parquet: {}", name(), reason);
  }

  const Source& source_;
  /// In quotes. The file's own name could be taken for a pattern or an address.
  const std::string path_;
  std::shared_ptr<duckdb::DuckDB> database_ = shared_database();
  duckdb::Connection connection_{*database_};
  std::vector<std::string> names_;
  std::vector<LogicalType> types_;
  int64_t row_count_ = 0;
};

}  // namespace

Result<std::unique_ptr<Table>> open_parquet(const Source& source) {
  if (!starts_as_parquet(source.bytes)) {
    return fail(ErrorCode::invalid_argument, "{} is not a Parquet file; check --format",
                source.name);
  }
  auto table = std::make_unique<ParquetTable>(source);
  WEIR_TRY(table->inspect());
  return table;
}

}  // namespace weir::files
