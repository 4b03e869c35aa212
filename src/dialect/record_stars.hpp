#pragma once

#include <string>

namespace weir::sql {

/// Respells the forms of `record.*` that DuckDB's parser refuses, or takes for the star of
/// `count(*)`. `$1.*` becomes `"$1".*`, which moves what follows by two characters. All other
/// positions stay as they are.
void respell_record_stars(std::string& text);

}  // namespace weir::sql
