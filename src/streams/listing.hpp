#pragma once

#include <generator>

#include "streams/streams.hpp"

/// Ways to search the catalog whose cost does not grow with the number of streams. Thread-safe.
namespace weir::streams {

/// The streams whose names start with `prefix`, from the name `first` on, in order. They are looked
/// up a page at a time, so one that is created or dropped meanwhile may or may not be among them.
[[nodiscard]] std::generator<StreamHandle> walk(const Streams& streams, Caller caller,
                                                std::string prefix = {}, std::string first = {});

/// The beginnings of streams' names that are `text` but for case: a hundred at most.
[[nodiscard]] std::vector<std::string> beginnings_like(const Streams& streams, const Caller& caller,
                                                       std::string_view text);

/// What comes before the first dot, in the names that have something on each side of it. Sorted.
[[nodiscard]] std::vector<std::string> list_namespaces(const Streams& streams, const Caller& caller,
                                                       Page page);

/// As `Streams::find`, by the low 32 bits of the id.
[[nodiscard]] StreamHandle find_by_short_id(const Streams& streams, const Caller& caller,
                                            uint32_t short_id);

/// The stream of that name that was dropped last and can be restored, or null.
[[nodiscard]] StreamHandle find_dropped(const Streams& streams, const Caller& caller,
                                        std::string_view name);

/// The streams that were created, altered or removed after that `Streams::catalog_version`, of any
/// tenant and with repeats. Nothing if that is too long ago to be remembered.
[[nodiscard]] std::optional<std::vector<StreamId>> edited_after(const Streams& streams,
                                                                uint64_t version);

}  // namespace weir::streams
