#pragma once

#include "schema/definition.hpp"

namespace weir::json_schema {

extern const schema::Language language;

/// Fails as `unfit_record`, naming the field. Not thread-safe.
using TextCheck = std::move_only_function<Status(ByteView)>;

/// Columns' types say nothing of enums, ranges, patterns and the like, which consumers check. This
/// checks those of a JSON schema, and is empty if it has none.
[[nodiscard]] TextCheck make_text_check(const schema::Definition& definition);

}  // namespace weir::json_schema
