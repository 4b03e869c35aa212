#pragma once

#include "sql_streams/part_reader.hpp"

namespace weir::sql_streams {

/// A key's bytes hold its schema or that schema's id, so they change when the source table does.
/// This reader's one vector is that of `_key`. When a chunk ends, it replaces each key there with
/// bytes that are equal if the keys' values are. The reader must not outlive the shape.
[[nodiscard]] std::unique_ptr<PartReader> make_key_identities(const TableShape& shape,
                                                              size_t max_list_bytes,
                                                              const Limits& limits);

}  // namespace weir::sql_streams
