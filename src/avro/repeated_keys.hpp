#pragma once

#include <span>

#include "schema/sink.hpp"

/// Avro lets a map repeat a key, and SQL does not. As in Avro's own libraries, the key keeps its
/// first place and takes its last value.
namespace weir::avro {

/// For the map whose entries are the sink's from `first` on.
void merge_repeated_keys(schema::Sink& map, size_t first);

/// For an unclosed JSON object at the end of `json`, whose members begin at `starts`.
void merge_repeated_keys(std::string& json, std::span<const size_t> starts);

}  // namespace weir::avro
