#pragma once

#include "s3/client.hpp"

namespace weir::s3 {

/// For a bucket that keeps versions: deletes for good, of the keys that start with `prefix`, all
/// but the current version of each object. Blocks.
[[nodiscard]] Status delete_old_versions(Client& client, const std::string& prefix);

}  // namespace weir::s3
