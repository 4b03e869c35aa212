#include "sql_streams/key_identity.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/function/create_sort_key.hpp>

#include "sql_streams/json_members.hpp"
#include "typing/record_decoder.hpp"

namespace weir::sql_streams {
namespace {

/// An identity starts with its kind, so that those of different kinds never meet.
constexpr ByteView as_bytes = "b";
constexpr ByteView as_members = "m";
constexpr ByteView as_columns = "c";

class KeyIdentities : public PartReader {
 public:
  explicit KeyIdentities(const typing::Layout& layout) : layout_(layout) {}

  void begin(std::span<duckdb::Vector* const> vectors) override {
    keys_ = vectors.front();
    rows_ = 0;
  }

 protected:
  /// Nothing if the key names no schema that the registry has.
  std::optional<typing::Unframed> unframe(const record::Record& record) {
    const ByteView key = *record.key;
    // One byte of headers is a count of none, so no header names the schema.
    const bool is_framed = record.headers.size() == 1;
    if (is_framed && last_writer_ != nullptr && key.starts_with(last_frame_)) {
      return typing::Unframed{last_writer_, key.substr(last_frame_.size())};
    }
    const auto found =
        typing::unframe(*layout_.registry, layout_.tenant, record, typing::Part::key, spliced_);
    if (!found || found->writer == nullptr) return std::nullopt;
    if (is_framed) {
      last_frame_ = key.substr(0, key.size() - found->payload.size());
      last_writer_ = found->writer;
    }
    return *found;
  }

  /// The buffer for the identity of the chunk's next row.
  Bytes& add_row() {
    if (rows_ == identities_.size()) identities_.emplace_back();
    identities_[rows_].clear();
    return identities_[rows_++];
  }

  /// A row whose identity is empty has no key.
  void write_identities() {
    for (size_t row = 0; row < rows_; ++row) {
      if (identities_[row].empty()) {
        duckdb::FlatVector::SetNull(*keys_, row, true);
      } else {
        duckdb::FlatVector::GetData<duckdb::string_t>(*keys_)[row] =
            duckdb::StringVector::AddStringOrBlob(*keys_, std::as_const(identities_[row]).data(),
                                                  identities_[row].size());
      }
    }
  }

  [[nodiscard]] std::span<Bytes> identities() { return std::span(identities_).first(rows_); }
  [[nodiscard]] const schema::Definition* definition() const { return layout_.key.definition; }

 private:
  const typing::Layout& layout_;
  duckdb::Vector* keys_ = nullptr;
  std::vector<Bytes> identities_;
  size_t rows_ = 0;
  Bytes spliced_;
  Bytes last_frame_;
  const schema::Definition* last_writer_ = nullptr;
};

/// Compares objects by their members in any order, and other keys as bytes.
class JsonKeys final : public KeyIdentities {
 public:
  JsonKeys(const typing::Layout& layout, const Limits& limits)
      : KeyIdentities(layout), checker_(limits) {}

  void read(SystemRow& from, size_t /*row*/) override {
    Bytes& identity = add_row();
    if (!from.record.key) return;
    const auto framed = definition() != nullptr ? unframe(from.record) : std::nullopt;
    ByteView key = framed ? framed->payload : *from.record.key;
    bool is_object = schema::json::trim(key).starts_with('{') && checker_.add(key, {});
    if (is_object) {
      if (const std::optional<ByteView> payload = list_members(schema::json::trim(key))) {
        if (*payload == "null") return;
        key = *payload;
        is_object = key.starts_with('{');
        if (is_object) list_members(key);
      }
    }
    if (!is_object) return absl::StrAppend(&identity, as_bytes, key);
    std::ranges::sort(members_);
    identity = as_members;
    for (const auto& [name, value] : members_) absl::StrAppend(&identity, name, ":", value, ",");
  }
  size_t list_bytes() const override { return 0; }
  void finish() override { write_identities(); }

 private:
  /// Returns the payload if the object is Kafka Connect's wrapper.
  std::optional<ByteView> list_members(ByteView object) {
    members_.clear();
    std::optional<ByteView> payload;
    bool has_schema = false;
    for_each_member(object, scratch_, [&](const JsonMember& member) {
      members_.emplace_back(member.quoted_key, member.value);
      if (member.key == "payload") payload = member.value;
      if (member.key == "schema")
        has_schema = member.value.starts_with('{') || member.value == "null";
    });
    return has_schema && members_.size() == 2 ? payload : std::nullopt;
  }

  schema::JsonInference checker_;
  std::string scratch_;
  /// Each quoted name, with its value.
  std::vector<std::pair<ByteView, ByteView>> members_;
};

/// Compares keys as the columns of their latest schema. One that does not decode, or would lose a
/// field and so could pass for another, is compared as bytes.
class TypedKeys final : public KeyIdentities {
 public:
  TypedKeys(const typing::Layout& layout, size_t max_list_bytes) : KeyIdentities(layout) {
    duckdb::vector<duckdb::LogicalType> types;
    for (const schema::Column& column : definition()->columns()) {
      wanted_.push_back({types.size()});
      types.push_back(column.type);
    }
    schema::DecodeOptions options = layout.options;
    options.max_list_bytes = max_list_bytes;
    decoder_ = definition()->make_decoder(wanted_, options);
    columns_.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  }

  void begin(std::span<duckdb::Vector* const> vectors) override {
    KeyIdentities::begin(vectors);
    columns_.Reset();
    std::vector<duckdb::Vector*> own;
    for (duckdb::Vector& vector : columns_.data) own.push_back(&vector);
    decoder_->begin(own);
  }

  void read(SystemRow& from, size_t row) override {
    Bytes& identity = add_row();
    const auto framed = from.record.key ? unframe(from.record) : std::nullopt;
    if (!framed || !is_read_whole(*framed->writer)) {
      decoder_->write_nulls(row);
    } else if (!decoder_->read(*framed->writer, framed->payload, row)) {
      identity = as_columns;
      return;
    }
    if (from.record.key) absl::StrAppend(&identity, as_bytes, *from.record.key);
  }

  size_t list_bytes() const override { return decoder_->list_bytes(); }

  void finish() override {
    decoder_->finish();
    const std::span<Bytes> rows = identities();
    if (rows.empty()) return;
    columns_.SetCardinality(rows.size());
    const duckdb::vector<duckdb::OrderModifiers> orders(
        wanted_.size(),
        duckdb::OrderModifiers(duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST));
    duckdb::Vector sort_keys(duckdb::LogicalType::BLOB);
    duckdb::CreateSortKeyHelpers::CreateSortKey(columns_, orders, sort_keys);
    sort_keys.Flatten(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      const auto& sort_key = duckdb::FlatVector::GetData<duckdb::string_t>(sort_keys)[row];
      if (rows[row] == as_columns) rows[row].append(sort_key.GetData(), sort_key.GetSize());
    }
    write_identities();
  }

 private:
  bool is_read_whole(const schema::Definition& writer) {
    const auto [known, is_new] = whole_.try_emplace(&writer, false);
    if (!is_new || writer.format() != definition()->format()) return known->second;
    const auto is_kept = [&](const schema::Column& field) {
      return std::ranges::any_of(definition()->columns(), [&](const schema::Column& column) {
        return column.key == field.key || std::ranges::contains(column.former_keys, field.key);
      });
    };
    return known->second = std::ranges::all_of(writer.columns(), is_kept);
  }

  std::vector<schema::Wanted> wanted_;
  std::unique_ptr<schema::PayloadDecoder> decoder_;
  duckdb::DataChunk columns_;
  absl::flat_hash_map<const schema::Definition*, bool> whole_;
};

}  // namespace

std::unique_ptr<PartReader> make_key_identities(const TableShape& shape, size_t max_list_bytes,
                                                const Limits& limits) {
  const schema::Definition* const keys = shape.layout.key.definition;
  if (keys == nullptr || keys->format() == schema::Format::json || keys->columns().empty()) {
    return std::make_unique<JsonKeys>(shape.layout, limits);
  }
  return std::make_unique<TypedKeys>(shape.layout, max_list_bytes);
}

}  // namespace weir::sql_streams
