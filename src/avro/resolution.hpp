#pragma once

#include "avro/type.hpp"

/// The specification's rules for reading with one schema what was written with another. The decoder
/// and the compatibility check share them, so that they cannot disagree.
namespace weir::avro {

/// The most comparisons that resolving two schemas may take.
constexpr size_t max_resolution_steps = 2'000'000;

/// Whether `reader` can read values of `writer`, leaving aside the types within them. Neither is a
/// union.
[[nodiscard]] bool matches(const Type& writer, const Type& reader);
/// The branch of the union `reader` that reads `writer`: one of its own kind before a promotion.
[[nodiscard]] std::optional<size_t> find_branch(const Type& writer, const Type& reader);
/// Says that `reader` does not match `writer`, or has no branch for it.
[[nodiscard]] std::string mismatch(const Type& writer, const Type& reader);
/// How many comparisons it takes to resolve the two, leaving aside the types within them.
[[nodiscard]] size_t resolution_steps(const Type& writer, const Type& reader);

/// For each field of the reader's record, the writer's field that it takes, if any.
[[nodiscard]] std::vector<std::optional<size_t>> match_fields(const Type& writer,
                                                              const Type& reader);
/// The reader's symbol that stands for one of the writer's.
[[nodiscard]] std::optional<size_t> match_symbol(const std::string& symbol, const Type& reader);

/// Why `reader` cannot read all that `writer` can write.
[[nodiscard]] std::vector<std::string> find_objections(const Type& writer, const Type& reader);

}  // namespace weir::avro
