#include "schema/table.hpp"

#include <gtest/gtest.h>

#include <duckdb/common/types/vector.hpp>

#include "record/compression.hpp"
#include "schema/json_inference.hpp"

namespace weir::schema {
namespace {

constexpr ByteView reserved[] = {"_offset"};

/// A value followed by exactly the promised padding, which looks like more JSON.
class Padded {
 public:
  explicit Padded(const std::string& value) : bytes_(value.size() + record::read_padding_bytes) {
    static constexpr ByteView fillers[] = {"\"}", "1", " ", "}", "]}", "\\", "[", "e}"};
    const ByteView filler = fillers[std::hash<std::string>()(value) % std::size(fillers)];
    for (size_t place = 0; place < bytes_.size(); ++place) {
      bytes_[place] =
          place < value.size() ? value[place] : filler[(place - value.size()) % filler.size()];
    }
  }
  [[nodiscard]] ByteView view() const {
    return {bytes_.data(), bytes_.size() - record::read_padding_bytes};
  }

 private:
  std::vector<char> bytes_;
};

}  // namespace

Summary summarize(std::span<const std::string> records, const Limits& limits, int64_t first,
                  Summary start) {
  JsonInference inference(limits, std::move(start));
  for (const std::string& record : records) {
    const Padded value(record);
    const bool decodes = inference.add(value.view(), {.offset = Offset(first++)});
    // A scan checks only the records that inference has refused, so the two must agree.
    EXPECT_EQ(decodes, !JsonInference(limits).fault(value.view())) << record;
  }
  return inference.summary();
}

std::string describe(const Summary& summary, const Limits& limits) {
  const auto schema = make_json_schema(summary, limits, reserved);
  std::string text;
  for (size_t index = 0; index < schema->column_count(); ++index) {
    if (index > 0) text += ", ";
    text += schema->column_name(index) + " " + schema->column_type(index).ToString();
  }
  return text;
}

Table::Table(const Records& records, const Limits& limits, std::vector<Wanted> wanted) {
  const Summary summary = summarize(records, limits);
  columns = describe(summary, limits);
  schema = make_json_schema(summary, limits, reserved);
  if (wanted.empty()) {
    for (size_t index = 0; index < schema->column_count(); ++index) wanted.push_back({index});
  }
  std::vector<duckdb::Vector> vectors;
  std::vector<duckdb::Vector*> pointers;
  vectors.reserve(wanted.size());
  pointers.reserve(wanted.size());
  for (const Wanted& column : wanted) {
    pointers.push_back(&vectors.emplace_back(schema->column_type(column.index)));
  }
  const auto decoder = schema->make_decoder(wanted, 16 * mib);
  decoder->begin(pointers);
  for (const std::string& record : records) {
    const Padded value(record);
    const std::optional<ByteView> fault = decoder->fault(value.view());
    decoder->write(fault ? std::nullopt : std::optional(value.view()), faults.size());
    faults.emplace_back(fault.value_or(""));
  }
  decoder->finish();
  rows.resize(records.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    for (duckdb::Vector& vector : vectors) rows[row].push_back(vector.GetValue(row));
  }
}

std::vector<std::string> Table::texts(size_t column) const {
  std::vector<std::string> found;
  found.reserve(rows.size());
  for (const auto& row : rows) found.push_back(row[column].ToString());
  return found;
}

}  // namespace weir::schema
