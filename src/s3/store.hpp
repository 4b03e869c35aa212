#pragma once

#include <memory>
#include <string_view>

#include "tier2/object_store.hpp"

namespace weir::s3 {

/// Where other programs find the same bucket.
struct Service {
  std::string region;
  /// Empty for Amazon's own. At any other, buckets are named in the path and not in the host.
  std::string endpoint;
};

/// The objects under `s3://bucket/prefix`. Credentials, region and endpoint come from where the AWS
/// SDK looks for them, and the SDK runs for as long as the store lives. It lists the prefix and
/// writes nothing, so it fails with the cause if the bucket cannot be read. Blocks.
[[nodiscard]] Result<std::shared_ptr<tier2::ObjectStore>> open(std::string_view url);

/// Of a store that `open` returned.
[[nodiscard]] Service service_of(const tier2::ObjectStore& store);

}  // namespace weir::s3
