#pragma once

#include "ddl/editor.hpp"

namespace weir::ddl {

/// Makes the sequence of a serial or an identity column, and gives the column's default.
[[nodiscard]] std::string make_sequence_for(Editor& editor, const Table& table,
                                            const Column& column, SequenceOptions options);
void alter_sequence(Editor& editor, Sequence sequence, const SequenceOptions& options);
void rename_sequence(Editor& editor, const Sequence& sequence, const std::string& name);

/// Those that go with the column, or without one, with the table.
[[nodiscard]] std::vector<SequenceHandle> owned_sequences(const Definitions& all,
                                                          const Table& table,
                                                          const Column* column = nullptr);
/// Raises 55000 unless it is an identity column.
[[nodiscard]] SequenceHandle identity_sequence(const Definitions& all, const Table& table,
                                               const Column& column);
[[nodiscard]] bool is_identity(const Column& column);
[[nodiscard]] bool is_of_identity(const Definitions& all, const Sequence& sequence);

}  // namespace weir::ddl
