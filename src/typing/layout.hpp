#pragma once

#include "catalog/stream.hpp"
#include "registry/service.hpp"
#include "typing/frame.hpp"

/// Which schemas a stream's records have, and how a record names the one that wrote it.
namespace weir::typing {

/// The subject in which the registry has the schemas of a stream's keys or values.
[[nodiscard]] std::string subject_of(std::string_view stream, Part part);

/// The schema as which keys or values are read and written.
struct Side {
  /// Null if there is none: values are then inferred from, and keys are bytes.
  const schema::Definition* definition = nullptr;
  registry::SchemaId id;
  /// Whether it is written without the id in front. JSON is read either way.
  bool is_plain = false;
};

/// Valid as long as the registry is.
struct Layout {
  const registry::Service* registry = nullptr;
  TenantId tenant;
  Side key;
  Side value;
  /// As the stream's declaration asks.
  schema::DecodeOptions options;

  [[nodiscard]] const Side& side(Part part) const { return part == Part::key ? key : value; }
};

/// What the stream's declaration says, and where it says nothing, its subjects' latest versions.
/// It blocks to read the oldest record if a subject is deleted, or has several Protobuf messages.
[[nodiscard]] Result<Layout> layout_of(streams::Streams& streams, const registry::Service& registry,
                                       const catalog::Stream& stream);

/// The nanoseconds in a declaration's `timestamp_unit`, if it is one.
[[nodiscard]] std::optional<int64_t> nanoseconds_in(std::string_view unit);

}  // namespace weir::typing
