#include "sql/copy_documents.hpp"

#include <simdjson.h>

#include <charconv>
#include <cmath>
#include <deque>

#include "dialect/kernels.hpp"
#include "rows/column_casts.hpp"

namespace weir::sql {
namespace {

using duckdb::FlatVector;
using duckdb::string_t;
using duckdb::Vector;
using ingest::Document;
using Role = ingest::Input::Role;
using Noted = std::expected<void, Misfit>;

std::unexpected<Misfit> at_row(size_t row, std::unexpected<Failure> refusal) {
  return std::unexpected(Misfit{row, std::move(refusal).error()});
}

/// Fills in what documents take from elsewhere than their text, and keeps what they then refer to.
class DocumentNotes {
 public:
  DocumentNotes(const LoadPlan& plan, std::span<Document> documents)
      : plan_(plan), documents_(documents) {}

  /// `values` is flat, and outlives the documents.
  Noted take_column(Role role, Vector& values) {
    for (size_t row = 0; row < documents_.size(); ++row) {
      if (FlatVector::IsNull(values, row)) continue;
      Document& document = documents_[row];
      if (role == Role::key) {
        document.key = view(FlatVector::GetData<string_t>(values)[row]);
      } else if (role == Role::partition) {
        document.partition.emplace(FlatVector::GetData<int32_t>(values)[row]);
      } else if (role == Role::timestamp) {
        WEIR_TRY(date(row, FlatVector::GetData<int64_t>(values)[row]));
      } else {
        WEIR_TRY(take_headers(row, values));
      }
    }
    return {};
  }

  Noted take_keys(const std::string& field) {
    for (size_t row = 0; row < documents_.size(); ++row) {
      WEIR_LET(found, find(row, field));
      if (found) documents_[row].key = keys_.emplace_back(found->text);
    }
    return {};
  }

  Noted take_timestamps(const std::string& field) {
    const size_t count = documents_.size();
    Vector texts(duckdb::LogicalType::VARCHAR, count);
    for (size_t row = 0; row < count; ++row) {
      WEIR_LET(found, find(row, field));
      if (found && found->is_string) {
        FlatVector::GetData<string_t>(texts)[row] =
            duckdb::StringVector::AddString(texts, found->text.data(), found->text.size());
        continue;
      }
      FlatVector::SetNull(texts, row, true);
      if (found) WEIR_TRY(date_by_number(row, found->text));
    }
    WEIR_LET(moments, rows::convert_for(plan_.context, system_target(Role::timestamp).cast_target(),
                                        texts, count));
    moments.Flatten(count);
    return take_column(Role::timestamp, moments);
  }

 private:
  struct Found {
    /// A string's content, or any other value as it is written. Valid until the next `find`.
    std::string_view text;
    bool is_string = false;
  };

  /// Nothing if the field is null.
  std::expected<std::optional<Found>, Misfit> find(size_t row, const std::string& name) {
    padded_.assign(documents_[row].text).reserve(padded_.size() + simdjson::SIMDJSON_PADDING);
    auto document = parser_.iterate(padded_.data(), padded_.size(), padded_.capacity());
    for (auto field : document.get_object()) {
      std::string_view key;
      if (field.unescaped_key().get(key) != simdjson::SUCCESS) break;
      if (key != name) continue;
      Found found;
      found.is_string = field.value().get_string().get(found.text) == simdjson::SUCCESS;
      if (found.is_string) return found;
      if (field.value().raw_json().get(found.text) != simdjson::SUCCESS) break;
      found.text = found.text.substr(0, found.text.find_last_not_of(" \t\r") + 1);
      return found.text == "null" ? std::nullopt : std::optional(found);
    }
    return at_row(row, refuse(Condition::bad_copy_file_format,
                              R"(the line is not a JSON object with the field "{}")", name));
  }

  Noted date_by_number(size_t row, std::string_view text) {
    // A long double has the 64 bits that a count of nanoseconds needs.
    long double units = 0;
    const auto read = std::from_chars(text.begin(), text.end(), units);
    const bool is_read = read.ec == std::errc() && read.ptr == text.end();
    const long double microseconds =
        units * plan_.write.target()->layout.options.timestamp_unit_ns / 1000;
    if (is_read && std::abs(microseconds) < 0x1p63L) return date(row, std::llround(microseconds));
    return at_row(row, refuse(Condition::invalid_datetime_format,
                              "the field for the timestamp holds neither a time nor a number of "
                              "the stream's timestamp_unit"));
  }

  Noted date(size_t row, int64_t microseconds) {
    if (microseconds == infinite<int64_t> || microseconds == -infinite<int64_t>) {
      return at_row(row, refuse(Condition::check_violation, "_timestamp must be finite"));
    }
    const std::chrono::microseconds moment(microseconds);
    documents_[row].timestamp.emplace(
        std::chrono::floor<std::chrono::milliseconds>(moment).count());
    return {};
  }

  Noted take_headers(size_t row, Vector& lists) {
    const auto [first, count] = FlatVector::GetData<duckdb::list_entry_t>(lists)[row];
    auto& fields = duckdb::StructVector::GetEntries(duckdb::ListVector::GetEntry(lists));
    const auto bytes_of = [&](size_t field, size_t entry) -> std::optional<ByteView> {
      if (FlatVector::IsNull(*fields[field], entry)) return std::nullopt;
      return view(FlatVector::GetData<string_t>(*fields[field])[entry]);
    };
    std::vector<record::Header>& headers = headers_.emplace_back();
    for (size_t entry = first; entry < first + count; ++entry) {
      const std::optional<ByteView> name = bytes_of(0, entry);
      if (!name) {
        return at_row(row, refuse(Condition::check_violation, "each of _headers needs a key"));
      }
      headers.push_back({*name, bytes_of(1, entry)});
    }
    documents_[row].headers = headers;
    return {};
  }

  const LoadPlan& plan_;
  std::span<Document> documents_;
  std::deque<std::string> keys_;
  std::deque<std::vector<record::Header>> headers_;
  simdjson::ondemand::parser parser_;
  std::string padded_;
};

}  // namespace

Noted write_documents(const LoadPlan& plan, duckdb::DataChunk& columns,
                      std::span<Document> documents, ingest::RowEncoder& encoder) {
  DocumentNotes notes(plan, documents);
  columns.Flatten();
  for (size_t index = 0; index < columns.ColumnCount(); ++index) {
    WEIR_TRY(notes.take_column(plan.write.inputs()[index].role, columns.data[index]));
  }
  const CopyOptions& options = plan.options;
  if (!options.key_field.empty()) WEIR_TRY(notes.take_keys(options.key_field));
  if (!options.timestamp_field.empty()) WEIR_TRY(notes.take_timestamps(options.timestamp_field));
  return encoder.write(documents).transform_error(to_misfit);
}

}  // namespace weir::sql
