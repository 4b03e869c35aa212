#include "workflows/payloads.hpp"

#include <duckdb/common/types/value.hpp>
#include <ranges>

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
  /// Left out if each is just the column's name.
  std::vector<tables::Lineage> lineages;

  void fields(this auto& self, auto& visit) {
    visit(self.trigger, self.operation, self.names, self.types, self.old_rows, self.new_rows);
    if constexpr (requires { visit.at_end(); }) {
      if (!visit.at_end()) visit(self.lineages);
    } else if (!self.lineages.empty()) {
      visit(self.lineages);
    }
  }
};

std::vector<Bytes> pack_rows(const rows::RowCodec& codec, rows::RowView cells, size_t width) {
  std::vector<Bytes> packed;
  for (; !cells.empty(); cells = cells.subspan(width))
    codec.encode(cells.first(width), packed.emplace_back());
  return packed;
}

rows::Row unpack_rows(const rows::RowCodec& codec, const std::vector<Bytes>& packed, size_t width) {
  rows::Row cells(packed.size() * width);
  for (size_t row = 0; row < packed.size(); ++row)
    codec.decode(packed[row], std::span(cells).subspan(row * width, width));
  return cells;
}

rows::RowCodec codec_of(std::span<const rows::Field> columns) {
  std::vector<duckdb::LogicalType> types;
  types.reserve(columns.size());
  for (const rows::Field& column : columns) types.push_back(column.type.logical);
  return rows::RowCodec(std::move(types));
}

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

Bytes pack_followup(const tables::Followup& followup) {
  PackedFollowup packed{followup.trigger, followup.operation};
  for (const rows::Field& column : followup.heading->columns) {
    packed.names.push_back(column.name);
    packed.types.push_back(column.type.name);
  }
  const rows::RowCodec codec = codec_of(followup.heading->columns);
  packed.old_rows = pack_rows(codec, followup.old_rows, packed.names.size());
  packed.new_rows = pack_rows(codec, followup.new_rows, packed.names.size());
  const auto is_plain = [](const tables::Lineage& lineage, const std::string& name) {
    return lineage.origin == name && lineage.conversions == 0;
  };
  if (!std::ranges::equal(followup.heading->lineages, packed.names, is_plain))
    packed.lineages = followup.heading->lineages;
  return to_stored(packed);
}

tables::Followup unpack_followup(ByteView packed) {
  const auto stored = from_stored<PackedFollowup>(packed);
  auto heading =
      std::make_shared<tables::Followup::Heading>(std::vector<rows::Field>(), stored.lineages);
  for (const auto& [name, type] : std::views::zip(stored.names, stored.types)) {
    heading->columns.push_back({name, sql::or_raise(rows::Type::parse(type))});
    if (stored.lineages.empty()) heading->lineages.push_back({name});
  }
  const rows::RowCodec codec = codec_of(heading->columns);
  const size_t width = heading->columns.size();
  return {stored.trigger, stored.operation, unpack_rows(codec, stored.old_rows, width),
          unpack_rows(codec, stored.new_rows, width), std::move(heading)};
}

std::string show_rows(row_plans::Machine& machine, std::span<const rows::Field> columns,
                      bool has_hidden_key, rows::RowView rows) {
  const size_t width = columns.size();
  if (rows.empty()) return "{}";
  std::string shown;
  const size_t count = std::min(rows.size() / width, max_shown_rows);
  for (size_t row = 0; row < count && shown.size() < max_shown_bytes; ++row) {
    duckdb::child_list_t<duckdb::Value> fields;
    for (size_t place = 0; place < width - (has_hidden_key ? 1 : 0); ++place) {
      const rows::Field& column = columns[place];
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
