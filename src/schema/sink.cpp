#include "schema/sink.hpp"

#include <algorithm>

#include "base/result.hpp"

namespace weir::schema {
namespace {

using duckdb::ListVector;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;

/// The most that one value takes in a vector, strings aside.
constexpr size_t slot_bytes = 16;

Sink make_sink(const LogicalType& type, size_t index, std::span<const Wanted> wanted) {
  Sink sink{.type = type, .index = index, .row_bytes = slot_bytes};
  if (sink.is_struct()) {
    const auto& fields = duckdb::StructType::GetChildTypes(type);
    for (const Wanted& field : wanted) {
      sink.parts.push_back(make_sink(fields[field.index].second, field.index, field.fields));
    }
    for (size_t field = 0; wanted.empty() && field < fields.size(); ++field) {
      sink.parts.push_back(make_sink(fields[field].second, field, {}));
    }
    for (const Sink& part : sink.parts) sink.row_bytes += part.row_bytes;
  } else if (type.id() == LogicalTypeId::MAP) {
    sink.parts.push_back(make_sink(duckdb::MapType::KeyType(type), 0, {}));
    sink.parts.push_back(make_sink(duckdb::MapType::ValueType(type), 1, {}));
  } else if (type.id() == LogicalTypeId::LIST) {
    sink.parts.push_back(make_sink(duckdb::ListType::GetChildType(type), 0, {}));
  }
  return sink;
}

/// Call again whenever the vector has grown, which moves its data.
void attach(Sink& sink, duckdb::Vector& vector) {
  sink.vector = &vector;
  sink.data = vector.GetData();
  if (sink.is_struct()) {
    auto& fields = duckdb::StructVector::GetEntries(vector);
    std::vector<bool> wanted(fields.size());
    for (Sink& part : sink.parts) {
      attach(part, *fields[part.index]);
      wanted[part.index] = true;
    }
    for (size_t index = 0; index < fields.size(); ++index) {
      if (wanted[index]) continue;
      fields[index]->SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
      duckdb::ConstantVector::SetNull(*fields[index], true);
    }
  } else if (!sink.parts.empty()) {
    sink.capacity = ListVector::GetListCapacity(vector);
    if (sink.type.id() == LogicalTypeId::MAP) {
      attach(sink.parts[0], duckdb::MapVector::GetKeys(vector));
      attach(sink.parts[1], duckdb::MapVector::GetValues(vector));
    } else {
      attach(sink.parts[0], ListVector::GetEntry(vector));
    }
  }
}

}  // namespace

Sink* Sink::field(size_t wanted_index) {
  if (wanted_index < parts.size() && parts[wanted_index].index == wanted_index) {
    return &parts[wanted_index];
  }
  const auto found = std::ranges::find(parts, wanted_index, &Sink::index);
  return found == parts.end() ? nullptr : &*found;
}

void Sink::set_valid(size_t row, bool is_valid) {
  duckdb::FlatVector::Validity(*vector).Set(row, is_valid);
  if (is_struct()) {
    for (Sink& part : parts) part.set_valid(row, is_valid);
  } else if (!parts.empty()) {
    at<duckdb::list_entry_t>(row) = {0, 0};
  }
}

void Sink::put_integer(size_t row, __int128 value) {
  // Every width is the low bytes of the widest, DuckDB's 128-bit integers included.
  static_assert(std::endian::native == std::endian::little);
  const size_t width = duckdb::GetTypeIdSize(type.InternalType());
  std::memcpy(data + row * width, &value, width);
}

Sinks::Sinks(std::span<const LogicalType> types, std::span<const Wanted> wanted,
             size_t max_list_bytes)
    : max_list_bytes_(max_list_bytes) {
  for (const Wanted& column : wanted) {
    root_.parts.push_back(make_sink(types[column.index], column.index, column.fields));
  }
  for (Sink& column : root_.parts) find_lists(column);
}

void Sinks::find_lists(Sink& sink) {
  if (!sink.is_struct() && !sink.parts.empty()) lists_.emplace_back(&sink, 0);
  for (Sink& part : sink.parts) find_lists(part);
}

void Sinks::begin(std::span<duckdb::Vector* const> vectors) {
  list_bytes_ = 0;
  for (auto& [list, size] : lists_) list->size = 0;
  for (size_t index = 0; index < vectors.size(); ++index)
    attach(root_.parts[index], *vectors[index]);
}

void Sinks::finish() {
  for (const auto& [list, size] : lists_) ListVector::SetListSize(*list->vector, list->size);
}

size_t Sinks::add_entry(Sink& list) {
  // Three bytes of text, `{},`, can stand for a struct of thousands of fields.
  for (const Sink& part : list.parts) list_bytes_ += part.row_bytes;
  if (list_bytes_ > max_list_bytes_) [[unlikely]] {
    throw duckdb::OutOfMemoryException("a record's arrays take more than " +
                                       std::to_string(max_list_bytes_ / mib) +
                                       " MiB as columns; read it from _value, or raise --memory");
  }
  if (list.size == list.capacity) {
    ListVector::Reserve(*list.vector, list.size + 1);
    attach(list, *list.vector);
  }
  return list.size++;
}

void Sinks::put(Sink& sink, size_t row, const duckdb::Value& value) {
  if (value.IsNull()) return sink.set_valid(row, false);
  if (sink.parts.empty()) return sink.vector->SetValue(row, value);
  if (sink.is_struct()) {
    const auto& fields = duckdb::StructValue::GetChildren(value);
    for (Sink& part : sink.parts) put(part, row, fields[part.index]);
    return;
  }
  const size_t first = sink.size;
  for (const duckdb::Value& item : duckdb::ListValue::GetChildren(value)) {
    const size_t entry = add_entry(sink);
    for (Sink& part : sink.parts) {
      const bool is_map = sink.type.id() == LogicalTypeId::MAP;
      put(part, entry, is_map ? duckdb::StructValue::GetChildren(item)[part.index] : item);
    }
  }
  sink.at<duckdb::list_entry_t>(row) = {first, sink.size - first};
}

void Sinks::abandon_row(size_t row) {
  for (const auto& [list, size] : lists_) {
    for (size_t entry = size; entry < list->size; ++entry) {
      for (Sink& part : list->parts) part.set_valid(entry, true);
    }
    list->size = size;
  }
  write_nulls(row);
}

void Sinks::write_nulls(size_t row) {
  for (Sink& column : root_.parts) column.set_valid(row, false);
}

}  // namespace weir::schema
