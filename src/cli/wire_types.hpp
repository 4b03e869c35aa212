#pragma once

#include <libpq-fe.h>

#include <optional>

#include "files/column_type.hpp"

namespace weir::cli {

/// What the values of one of PostgreSQL's types are. Arrays count as JSON.
[[nodiscard]] files::Kind kind_of(Oid type);
/// What an array's elements are, or nothing for any other type.
[[nodiscard]] std::optional<files::Kind> element_kind_of(Oid type);

}  // namespace weir::cli
