#pragma once

#include <map>

#include "cli/commands.hpp"

/// The verbs of `weir stream` and `weir group`.
namespace weir::cli {

enum class Subject { stream, group };
enum class GroupKind { consumer, share };

/// New values by name. No value means the default.
using ConfigChanges = std::map<std::string, std::optional<std::string>>;

/// Each verb reads the few that its flags set.
struct AdminOptions {
  Subject subject = Subject::stream;
  /// A legal name, or empty for all streams.
  std::string stream;
  std::string group;
  std::string prefix;
  std::optional<int64_t> limit;
  std::optional<int32_t> partition;
  std::optional<int32_t> partition_count;
  StartPosition position;
  ConfigChanges changes;
  std::vector<std::string> config_names;
  /// What a group that does not exist is to be.
  std::optional<GroupKind> creates;
  bool allows_empty = false;
  bool deleted = false;
  bool purge = false;
  bool cascade = false;
  bool full = false;
  bool dry_run = false;
  ResultFormat format = ResultFormat::table;
};

class Admin;
using AdminCommand = Status (*)(Admin&, const AdminOptions&);

/// Connects to the server, and runs `command`.
[[nodiscard]] Status administer(const std::string& server_url, AdminCommand command,
                                const AdminOptions& options);

Status list_streams(Admin& admin, const AdminOptions& options);
Status describe_stream(Admin& admin, const AdminOptions& options);
Status create_stream(Admin& admin, const AdminOptions& options);
Status delete_stream(Admin& admin, const AdminOptions& options);
Status purge_stream(Admin& admin, const AdminOptions& options);
Status restore_stream(Admin& admin, const AdminOptions& options);
Status add_partitions(Admin& admin, const AdminOptions& options);
Status trim_stream(Admin& admin, const AdminOptions& options);
Status vacuum(Admin& admin, const AdminOptions& options);

Status list_groups(Admin& admin, const AdminOptions& options);
Status describe_group(Admin& admin, const AdminOptions& options);
Status reset_group(Admin& admin, const AdminOptions& options);
Status delete_group(Admin& admin, const AdminOptions& options);
Status delete_offsets(Admin& admin, const AdminOptions& options);

Status get_configs(Admin& admin, const AdminOptions& options);
/// Makes `changes`, and unsets `config_names`.
Status change_configs(Admin& admin, const AdminOptions& options);

}  // namespace weir::cli
