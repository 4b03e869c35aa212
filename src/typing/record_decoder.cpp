#include "typing/record_decoder.hpp"

#include <fmt/format.h>

#include "record/compression.hpp"

namespace weir::typing {
namespace {

constexpr size_t guid_bytes = 16;

std::optional<ByteView> find_id_header(const record::Record& record, Part part) {
  const ByteView wanted = part == Part::key ? "__key_schema_id" : "__value_schema_id";
  std::optional<ByteView> found;
  record::for_each_header(record, [&](const record::Header& header) {
    if (header.key == wanted) found = header.value;
  });
  return found;
}

/// Takes the id or GUID off the front of `bytes`. Null if they start with neither.
Result<const schema::Definition*> take_writer(const registry::Service& registry, TenantId tenant,
                                              ByteView& bytes, bool may_be_guid) {
  std::optional<registry::SchemaId> id;
  if (bytes.size() >= frame_bytes && bytes[0] == 0) {
    id.emplace(load_big_endian<int32_t>(bytes.data() + 1));
    bytes.remove_prefix(frame_bytes);
  } else if (may_be_guid && bytes.size() > guid_bytes && bytes[0] == 1) {
    id = registry.find_guid(tenant, bytes.substr(1, guid_bytes));
    if (!id)
      return fail(ErrorCode::unfit_record, "the registry has no schema with the header's GUID");
    bytes.remove_prefix(1 + guid_bytes);
  }
  if (!id) return nullptr;
  auto writer = registry.definition(tenant, *id);
  if (writer || writer.error().code != ErrorCode::not_found) return writer;
  return fail(ErrorCode::unfit_record, "the registry has no schema {}", *id);
}

std::string_view name_of_format(schema::Format format) {
  if (format == schema::Format::avro) return "Avro";
  return format == schema::Format::protobuf ? "Protobuf" : "JSON";
}

}  // namespace

Result<Unframed> unframe(const registry::Service& registry, TenantId tenant,
                         const record::Record& record, Part part, Bytes& spliced) {
  ByteView payload = part == Part::key ? *record.key : *record.value;
  std::optional<ByteView> header = find_id_header(record, part);
  WEIR_LET(writer, take_writer(registry, tenant, header ? *header : payload, header.has_value()));
  if (header && writer == nullptr) {
    return fail(ErrorCode::unfit_record,
                "the header of the schema's id holds neither an id nor a GUID");
  }
  if (!header || header->empty()) return Unframed{writer, payload};
  // Protobuf's message indexes go with the id.
  spliced.assign(*header).append(payload).append(record::read_padding_bytes, '\0');
  return Unframed{writer, ByteView(spliced).substr(0, header->size() + payload.size())};
}

RecordDecoder::RecordDecoder(const Layout& layout, Part part,
                             std::span<const schema::Wanted> columns)
    : layout_(layout),
      part_(part),
      payloads_(layout.side(part).definition->make_decoder(columns, layout.options)) {}

std::optional<ByteView> RecordDecoder::read_slowly(const record::Record& record, size_t row) {
  const std::optional<ByteView>& bytes = part_ == Part::key ? record.key : record.value;
  if (!bytes) {
    payloads_->write_nulls(row);
    return std::nullopt;
  }
  const schema::Definition& reader = *layout_.side(part_).definition;
  const bool is_json = reader.format() == schema::Format::json;
  const bool has_id_header = record.headers.size() > 1 && find_id_header(record, part_);
  if (!has_id_header) {
    if (last_writer_ != nullptr && bytes->starts_with(ByteView(last_frame_, frame_bytes))) {
      return payloads_->read(*last_writer_, bytes->substr(frame_bytes), row);
    }
    if (is_json && !bytes->starts_with('\0')) return payloads_->read(reader, *bytes, row);
  }

  const auto found = unframe(*layout_.registry, layout_.tenant, record, part_, spliced_);
  if (!found) {
    fault_ = found.error().message;
  } else if (found->writer == nullptr) {
    fault_ = fmt::format(
        "it does not start with a schema's id; write it with a {} serializer for the "
        "schema registry",
        name_of_format(reader.format()));
  } else if (found->writer->format() != reader.format()) {
    fault_ = fmt::format("it was written as {}, and the stream has {}",
                         name_of_format(found->writer->format()), name_of_format(reader.format()));
  } else {
    if (!has_id_header) {
      bytes->copy(last_frame_, frame_bytes);
      last_writer_ = found->writer;
    }
    return payloads_->read(*found->writer, found->payload, row);
  }
  payloads_->write_nulls(row);
  return fault_;
}

}  // namespace weir::typing
