#pragma once

#include <optional>
#include <string>

#include "base/result.hpp"

namespace weir::cli {

struct BackupOptions {
  /// A directory or an `s3://` URL. For `verify`, nothing means the running server.
  std::optional<std::string> place;
  std::string data_directory = "./weir-data";
  std::string tier2;
  bool allows_damage = false;
  bool json = false;
};

/// These fail if they find damage that is not allowed, once they have listed it.
[[nodiscard]] Status verify(const std::string& server_url, const BackupOptions& options);
[[nodiscard]] Status back_up(const std::string& server_url, const BackupOptions& options);
[[nodiscard]] Status restore(const BackupOptions& options);

}  // namespace weir::cli
