#include "streams/published.hpp"

#include <algorithm>

#include "catalog/config_table.hpp"

namespace weir::streams {

Status check_not_published(const Stream& stream, std::string_view action) {
  if (!stream.config.is_published) return {};
  return fail(ErrorCode::invalid_argument,
              "cannot {} stream {}, which publishes a table; change the table with SQL instead",
              action, stream.name);
}

Result<catalog::StreamConfig> reconfigure_for_client(const catalog::StreamConfig& from,
                                                     const Reconfiguration& change) {
  WEIR_LET(config, catalog::reconfigure(from, change));
  if (!config.is_published) return std::move(config);
  return fail(ErrorCode::invalid_config,
              "only the server sets weir.published, on the stream that publishes a table; leave it "
              "out");
}

Result<catalog::StreamConfig> published_config(Settings settings) {
  for (const catalog::Setting& fixed :
       Settings{{"weir.published", "true"}, {"cleanup.policy", "compact"}}) {
    if (!std::ranges::contains(settings, fixed.name, &catalog::Setting::name))
      settings.push_back(fixed);
  }
  WEIR_LET(config,
           catalog::reconfigure(catalog::StreamConfig(), catalog::reset_to(std::move(settings))));
  if (config.is_published && config.compacts && !config.deletes) return std::move(config);
  return fail(ErrorCode::invalid_config,
              "the stream publishes a table, so its weir.published is true and its cleanup.policy "
              "is compact; leave them out");
}

}  // namespace weir::streams
