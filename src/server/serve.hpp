#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weir::server {

[[nodiscard]] std::string_view version();

/// The value of each flag on the command line, by its name without the leading dashes.
using Flags = std::map<std::string, std::string>;

struct FlagDescription {
  std::string name;
  /// Stands for the value in help. Empty for a switch, whose value is `true` when it is given.
  std::string placeholder;
  std::string help;
};

[[nodiscard]] std::vector<FlagDescription> describe_flags();

/// Runs the server until SIGTERM, SIGINT or a storage failure, and logs why it ended. Returns the
/// exit status. Call it before the process has other threads.
[[nodiscard]] int serve(const Flags& flags);

}  // namespace weir::server
