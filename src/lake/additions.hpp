#pragma once

#include "schema/definition.hpp"

namespace weir::lake {

/// Whether `later` is `earlier` with more columns and no other change, so that what `earlier` wrote
/// reads the same in the columns that they share, and has nothing for the others. False if in
/// doubt, and always for JSON, whose records may have keys that their schema does not name.
[[nodiscard]] bool only_adds_columns(const schema::Definition& earlier,
                                     const schema::Definition& later);

}  // namespace weir::lake
