#include "workflows/payloads.hpp"

#include <duckdb/common/types/value.hpp>

#include "record/compression.hpp"
#include "rows/codec.hpp"
#include "rows/vectors.hpp"
#include "sql_streams/system_tables.hpp"
#include "workflows/stored.hpp"

namespace weir::workflows {
namespace {

constexpr size_t max_shown_rows = 100;
constexpr size_t max_shown_bytes = 64 * kib;

struct PackedRecord {
  Offset offset;
  Timestamp timestamp;
  bool has_key = false;
  ByteView key;
  bool has_value = false;
  ByteView value;
  ByteView headers;

  void fields(this auto& self, auto& visit) {
    visit(self.offset, self.timestamp, self.has_key, self.key, self.has_value, self.value,
          self.headers);
  }
};

struct PackedFollowup {
  tables::ObjectId trigger;
  tables::Operation operation{};
  std::vector<std::string> names;
  std::vector<std::string> types;
  std::vector<Bytes> old_rows;
  std::vector<Bytes> new_rows;

  void fields(this auto& self, auto& visit) {
    visit(self.trigger, self.operation, self.names, self.types, self.old_rows, self.new_rows);
  }
};

std::vector<Bytes> pack_rows(const rows::RowCodec& codec, rows::RowView cells, size_t width) {
  std::vector<Bytes> packed;
  for (; !cells.empty(); cells = cells.subspan(width))
    codec.encode(cells.first(width), packed.emplace_back());
  return packed;
}

/// Reads rows that were packed under other columns.
class RowConversion {
 public:
  RowConversion(const PackedFollowup& packed, const row_plans::Relation& source) : source_(source) {
    for (const std::string& name : packed.types)
      types_.push_back(sql::or_raise(rows::Type::parse(name)).logical);
    const auto has_name = [&](const std::string& name) {
      return std::ranges::contains(source.columns, name, &tables::Column::name);
    };
    for (const tables::Column& column : source.columns) {
      size_t from = std::ranges::find(packed.names, column.name) - packed.names.begin();
      // A new name in the place and with the type of one that has gone is a renaming.
      const size_t place = origins_.size();
      if (from == types_.size() && types_.size() == source.columns.size() &&
          !has_name(packed.names[place]) && types_[place] == column.type.logical) {
        from = place;
      }
      origins_.push_back(from);
    }
  }

  [[nodiscard]] rows::Row unpack(const std::vector<Bytes>& packed) const {
    const rows::RowCodec codec(types_);
    rows::Row cells;
    rows::Row stored(types_.size());
    for (const Bytes& row : packed) {
      codec.decode(row, stored);
      for (size_t place = 0; place < origins_.size(); ++place) cells.push_back(cell(stored, place));
    }
    return cells;
  }

 private:
  [[nodiscard]] rows::Datum cell(const rows::Row& stored, size_t place) const {
    const size_t from = origins_[place];
    if (from == stored.size()) return {};
    const duckdb::LogicalType& type = source_.columns[place].type.logical;
    if (types_[from] == type) return stored[from];
    return rows::to_datum(rows::to_value(stored[from], types_[from]).DefaultCastAs(type));
  }

  const row_plans::Relation& source_;
  std::vector<duckdb::LogicalType> types_;
  /// For each of the source's columns, its place among the packed ones, or their number.
  std::vector<size_t> origins_;
};

std::string json_text_of(row_plans::Machine& machine, const duckdb::Value& value) {
  const sql::Outcome<std::string> text = sql::catching([&] {
    return duckdb::StringValue::Get(value.CastAs(machine.context(), duckdb::LogicalType::JSON()));
  });
  // An error must be kept even if its event cannot be shown.
  return text.value_or("null");
}

}  // namespace

Bytes pack_records(std::span<const record::Record> records) {
  std::vector<PackedRecord> packed;
  packed.reserve(records.size());
  for (const record::Record& record : records) {
    packed.push_back({record.offset, record.timestamp, record.key.has_value(),
                      record.key.value_or(""), record.value.has_value(), record.value.value_or(""),
                      record.headers});
  }
  return to_stored(packed);
}

std::vector<record::Record> unpack_records(Bytes& packed) {
  const size_t size = packed.size();
  packed.resize(size + record::read_padding_bytes);
  std::vector<record::Record> records;
  for (const auto& one : from_stored<std::vector<PackedRecord>>(ByteView(packed).substr(0, size))) {
    records.push_back({one.offset, one.timestamp,
                       one.has_key ? std::optional(one.key) : std::nullopt,
                       one.has_value ? std::optional(one.value) : std::nullopt, one.headers});
  }
  return records;
}

Bytes pack_followup(const tables::Followup& followup, const row_plans::Relation& source) {
  PackedFollowup packed{followup.trigger, followup.operation};
  std::vector<duckdb::LogicalType> types;
  for (const tables::Column& column : source.columns) {
    packed.names.push_back(column.name);
    packed.types.push_back(column.type.name);
    types.push_back(column.type.logical);
  }
  const rows::RowCodec codec(std::move(types));
  packed.old_rows = pack_rows(codec, followup.old_rows, source.columns.size());
  packed.new_rows = pack_rows(codec, followup.new_rows, source.columns.size());
  return to_stored(packed);
}

tables::Followup unpack_followup(ByteView packed, const row_plans::Relation& source) {
  const auto stored = from_stored<PackedFollowup>(packed);
  const RowConversion conversion(stored, source);
  return {stored.trigger, stored.operation, conversion.unpack(stored.old_rows),
          conversion.unpack(stored.new_rows)};
}

std::string show_rows(row_plans::Machine& machine, const row_plans::Relation& source,
                      rows::RowView rows) {
  const size_t width = source.columns.size();
  if (rows.empty()) return "{}";
  std::string shown;
  const size_t count = std::min(rows.size() / width, max_shown_rows);
  for (size_t row = 0; row < count && shown.size() < max_shown_bytes; ++row) {
    duckdb::child_list_t<duckdb::Value> fields;
    for (size_t place = 0; place < source.visible_count; ++place) {
      const tables::Column& column = source.columns[place];
      fields.emplace_back(column.name,
                          rows::to_value(rows[row * width + place], column.type.logical));
    }
    if (row > 0) shown += ',';
    shown += json_text_of(machine, duckdb::Value::STRUCT(std::move(fields)));
  }
  return rows.size() == width ? shown : "[" + shown + "]";
}

std::string show_undecoded(row_plans::Machine& machine, const record::Record& record) {
  const Bytes start(record.value.value_or("").substr(0, max_shown_bytes));
  // A cast of text would parse it, but that of a list quotes its elements.
  const std::string list =
      json_text_of(machine, duckdb::Value::LIST({sql_streams::any_bytes_as_text(start)}));
  return list.starts_with('[') ? list.substr(1, list.size() - 2) : list;
}

}  // namespace weir::workflows
