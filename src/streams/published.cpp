#include "streams/published.hpp"

#include <algorithm>

#include "catalog/config_table.hpp"

namespace weir::streams {
namespace {

using catalog::SettingChange;

/// Adds the settings of a published stream that the change does not name.
Result<catalog::StreamConfig> reconfigure_published(const catalog::StreamConfig& from,
                                                    Reconfiguration change) {
  for (const catalog::Setting& fixed :
       Settings{{"weir.published", "true"}, {"cleanup.policy", "compact"}}) {
    const auto names_it = [&](const SettingChange& one) { return one.setting.name == fixed.name; };
    if (std::ranges::none_of(change.changes, names_it))
      change.changes.push_back({SettingChange::Action::set, fixed});
  }
  WEIR_LET(config, catalog::reconfigure(from, change));
  if (config.is_published && config.compacts && !config.deletes) return std::move(config);
  return fail(ErrorCode::invalid_config,
              "the stream publishes a table, so its weir.published stays true and its "
              "cleanup.policy stays compact; leave them out");
}

}  // namespace

Status check_not_published(const Stream& stream, std::string_view action) {
  if (!stream.config.is_published) return {};
  return fail(ErrorCode::invalid_argument,
              "cannot {} stream {}, which publishes a table; change the table with SQL instead",
              action, stream.name);
}

Result<catalog::StreamConfig> reconfigure_for_client(const catalog::StreamConfig& from,
                                                     Reconfiguration change) {
  if (from.is_published) return reconfigure_published(from, std::move(change));
  WEIR_LET(config, catalog::reconfigure(from, change));
  if (!config.is_published) return std::move(config);
  return fail(ErrorCode::invalid_config,
              "only the server sets weir.published, on the stream that publishes a table; leave it "
              "out");
}

Result<catalog::StreamConfig> published_config(Settings settings) {
  return reconfigure_published({}, catalog::reset_to(std::move(settings)));
}

}  // namespace weir::streams
