#pragma once

#include "iceberg/site.hpp"
#include "iceberg/table.hpp"

/// Iceberg's JSON.
namespace weir::iceberg {

[[nodiscard]] std::string schema_json(const Schema& schema);

/// The table's UUID is made of the cluster's id and the stream's, so nothing can lose it.
[[nodiscard]] std::string metadata_json(const Site& site, uint64_t cluster_id, const Table& table);

}  // namespace weir::iceberg
