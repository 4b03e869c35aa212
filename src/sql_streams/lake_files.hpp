#pragma once

#include <duckdb/common/open_file_info.hpp>

namespace duckdb {
class DatabaseInstance;
}
namespace weir::lake {
class CheckedFile;
}

namespace weir::sql_streams {

/// Lets DuckDB read the files that `describe_file` gives it. No path leads to one, so SQL cannot
/// name them. The instance's configuration must not be locked yet.
void install_lake_files(duckdb::DatabaseInstance& instance);

/// `file` must outlive every handle that is opened from the result.
[[nodiscard]] duckdb::OpenFileInfo describe_file(const lake::CheckedFile& file);

}  // namespace weir::sql_streams
