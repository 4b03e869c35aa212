#pragma once

#include <span>

#include "tables/definitions.hpp"

/// PostgreSQL's functions of sequences. No rollback takes back a value. Failures are raised.
namespace weir::tables {

class Transaction;

/// The sequence that text such as `app."Order_id_seq"` names. Raises 42P01 if there is none.
[[nodiscard]] SequenceHandle sequence_named(const Definitions& definitions, std::string_view text,
                                            std::span<const std::string> search_path);

/// `nextval`
[[nodiscard]] int64_t next_value(Transaction& transaction, const Sequence& sequence);
/// `currval`
[[nodiscard]] int64_t current_value(Transaction& transaction, const Sequence& sequence);
/// `lastval`
[[nodiscard]] int64_t last_value(Transaction& transaction);
/// `setval`. Unless `is_called`, `value` is the next to be given.
void set_value(Transaction& transaction, const Sequence& sequence, int64_t value,
               bool is_called = true);

/// `pg_get_serial_sequence`: the qualified name of the sequence that the column owns, if any.
[[nodiscard]] std::optional<std::string> serial_sequence(const Definitions& definitions,
                                                         std::string_view table,
                                                         std::string_view column,
                                                         std::span<const std::string> search_path);

}  // namespace weir::tables
