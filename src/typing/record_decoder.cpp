#include "typing/record_decoder.hpp"

#include <fmt/format.h>

namespace weir::typing {
namespace {

std::optional<ByteView> find_id_header(const record::Record& record, Part part) {
  const ByteView wanted = id_header_of(part);
  std::optional<ByteView> found;
  record::for_each_header(record, [&](const record::Header& header) {
    if (header.key == wanted) found = header.value;
  });
  return found;
}

/// Null if the frame names no schema.
Result<const schema::Definition*> find_writer(const registry::Service& registry, TenantId tenant,
                                              const Frame& frame) {
  std::optional<registry::SchemaId> id(frame.id);
  if (!frame.guid.empty()) {
    id = registry.find_guid(tenant, frame.guid);
    if (!id)
      return fail(ErrorCode::unfit_record, "the registry has no schema with the header's GUID");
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
  const ByteView bytes = part == Part::key ? *record.key : *record.value;
  WEIR_LET(frame, read_frame(bytes, find_id_header(record, part), spliced));
  WEIR_LET(writer, find_writer(registry, tenant, frame));
  return Unframed{writer, frame.payload};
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
        "it does not start with a schema's id; write it with the {} serializer for the "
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
