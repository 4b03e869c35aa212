#pragma once

#include "record/cursor.hpp"
#include "row_plans/relation.hpp"

/// The forms in which events are kept for later, and shown. Failures are raised.
namespace weir::workflows {

[[nodiscard]] Bytes pack_records(std::span<const record::Record> records);
/// They point into `packed`, which gets the padding that decoders need.
[[nodiscard]] std::vector<record::Record> unpack_records(Bytes& packed);

[[nodiscard]] Bytes pack_followup(const tables::Followup& followup);
[[nodiscard]] tables::Followup unpack_followup(ByteView packed);

/// JSON: an object for one row, or an array of the first hundred of several.
[[nodiscard]] std::string show_rows(row_plans::Machine& machine,
                                    std::span<const rows::Field> columns, bool has_hidden_key,
                                    rows::RowView rows);
/// A JSON string of the start of the record's value.
[[nodiscard]] std::string show_undecoded(row_plans::Machine& machine, const record::Record& record);

}  // namespace weir::workflows
