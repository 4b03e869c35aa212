#pragma once

#include "row_writes/intake.hpp"

namespace weir::row_writes {

/// Emits rows by the rules of a session's INSERT. Without `names`, the statement gives the first
/// `width` columns. The fields have those of the stream, and any others that are named.
[[nodiscard]] std::unique_ptr<Intake> make_stream_intake(row_plans::Machine& machine,
                                                         const row_plans::Relation& relation,
                                                         std::span<const std::string> names,
                                                         size_t width);

}  // namespace weir::row_writes
