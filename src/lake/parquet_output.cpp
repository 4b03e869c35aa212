#include "lake/parquet_output.hpp"

#include <algorithm>
#include <parquet_writer.hpp>

#include "lake/bounds.hpp"
#include "lake/vectors.hpp"

namespace weir::lake {
namespace {

/// For the dictionaries of one row group together.
constexpr size_t all_dictionaries_bytes = 16 * mib;
/// A column with more values than this allows gains little, and finding that out misses the cache.
constexpr size_t bytes_per_entry = 128;
/// Without entropy coding of literals, it is read as fast as Snappy and is a quarter smaller.
constexpr int zstd_level = -1;

/// Gives DuckDB's writer one file, which is a string.
class StringSystem final : public duckdb::FileSystem {
 public:
  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(
      const std::string& path, duckdb::FileOpenFlags flags,
      duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    return duckdb::make_uniq<Handle>(*this, path, flags);
  }
  using FileSystem::Write;
  int64_t Write(duckdb::FileHandle& /*handle*/, void* bytes, int64_t count) override {
    contents.append(static_cast<const char*>(bytes), static_cast<size_t>(count));
    return count;
  }
  [[nodiscard]] std::string GetName() const override { return "StringSystem"; }

  Bytes contents;

 private:
  struct Handle final : duckdb::FileHandle {
    using FileHandle::FileHandle;
    void Close() override {}
  };
};

duckdb::ChildFieldIDs ids_of(std::span<const Field> fields) {
  duckdb::ChildFieldIDs ids;
  for (const Field& field : fields) {
    duckdb::FieldID id(field.id);
    id.child_field_ids = ids_of(field.children);
    ids.ids->emplace(field.name, std::move(id));
  }
  return ids;
}

/// Iceberg's readers go by ids, but refuse a file in which a name spells a nested field's path.
std::vector<Field> with_distinct_paths(std::span<const Field> columns) {
  std::vector<Field> renamed(columns.begin(), columns.end());
  for (Field& column : renamed) {
    const auto is_parent = [&](const Field& other) {
      return !other.children.empty() && column.name.starts_with(other.name + ".");
    };
    if (std::ranges::any_of(columns, is_parent)) column.name += "#" + std::to_string(column.id);
  }
  return renamed;
}

size_t leaves_in(std::span<const Field> fields) {
  size_t count = 0;
  for (const Field& field : fields) count += std::max<size_t>(1, leaves_in(field.children));
  return count;
}

/// What the row groups so far have shown of a column.
struct Gathered {
  Statistics statistics;
  bool is_unbounded = false;

  void add(const Field& column, const duckdb_parquet::ColumnMetaData& chunk) {
    const duckdb_parquet::Statistics& given = chunk.statistics;
    statistics.size_bytes += static_cast<uint64_t>(chunk.total_compressed_size);
    statistics.nulls += static_cast<uint64_t>(given.null_count);
    if (given.null_count == chunk.num_values) return;
    is_unbounded |= !given.__isset.min_value || !given.__isset.max_value;
    if (!is_unbounded) widen_bounds(statistics, column, given.min_value, given.max_value);
  }
};

}  // namespace

struct ParquetOutput::State {
  std::vector<Field> columns;
  std::vector<Gathered> gathered;
  StringSystem files;
  std::optional<duckdb::ParquetWriter> writer;
  std::optional<duckdb::ColumnDataCollection> open;
  duckdb::ColumnDataAppendState appending;
};

ParquetOutput::ParquetOutput(duckdb::ClientContext& context, std::span<const Field> columns,
                             size_t expected_bytes, bool has_dictionaries)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  columns = state.columns = with_distinct_paths(columns);
  state.files.contents.reserve(expected_bytes);
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::vector<std::string> names;
  for (const Field& column : columns) {
    types.push_back(stored_type(column));
    names.push_back(column.name);
    state.gathered.push_back({{.id = column.id, .kind = column.kind}});
  }
  const size_t dictionary_bytes =
      std::clamp(all_dictionaries_bytes / leaves_in(columns), 4 * kib, mib);
  // The first version's encodings are those that Spark's vectorised reader has.
  state.writer.emplace(
      context, state.files, "parquet", types, std::move(names),
      duckdb_parquet::CompressionCodec::ZSTD, ids_of(columns), duckdb::ShreddingType(),
      duckdb::vector<std::pair<std::string, std::string>>(), nullptr,
      has_dictionaries ? dictionary_bytes / bytes_per_entry : 0, dictionary_bytes, false, 0.01,
      zstd_level, duckdb::ParquetVersion::V1, duckdb::GeoParquetVersion::NONE);
  state.open.emplace(context, std::move(types));
  state.open->InitializeAppend(state.appending);
}

ParquetOutput::~ParquetOutput() = default;

void ParquetOutput::append(duckdb::DataChunk& rows) {
  state_->open->Append(state_->appending, rows);
}
size_t ParquetOutput::open_rows() const { return state_->open->Count(); }
size_t ParquetOutput::open_bytes() const { return state_->open->SizeInBytes(); }
size_t ParquetOutput::written_bytes() const { return state_->files.contents.size(); }

void ParquetOutput::end_row_group() {
  State& state = *state_;
  if (open_rows() == 0) return;
  state.appending.current_chunk_state.handles.clear();
  duckdb::PreparedRowGroup group;
  duckdb::unique_ptr<duckdb::ParquetWriteTransformData> transformation;
  state.writer->PrepareRowGroup(*state.open, group, transformation);
  state.open->Reset();
  state.writer->FlushRowGroup(group);
  state.open->InitializeAppend(state.appending);

  size_t leaf = 0;
  for (size_t place = 0; place < state.columns.size(); ++place) {
    const Field& column = state.columns[place];
    if (column.children.empty()) {
      state.gathered[place].add(column, group.row_group.columns[leaf].meta_data);
    }
    leaf += leaves_in({&column, 1});
  }
}

Bytes ParquetOutput::finish() {
  end_row_group();
  state_->writer->Finalize();
  return std::move(state_->files.contents);
}

std::vector<Statistics> ParquetOutput::statistics() const {
  std::vector<Statistics> all;
  for (size_t place = 0; place < state_->columns.size(); ++place) {
    if (!state_->columns[place].children.empty()) continue;
    const auto& [statistics, is_unbounded] = state_->gathered[place];
    all.push_back(statistics);
    all.back().has_bounds &= !is_unbounded;
  }
  return all;
}

}  // namespace weir::lake
