#pragma once

#include <chrono>
#include <map>

#include "schema/definition.hpp"
#include "typing/frame.hpp"

namespace weir::cli {

/// The schemas of a server's registry, each fetched with its references when it is first needed.
class SchemaCache {
 public:
  explicit SchemaCache(std::string server_url) : server_url_(std::move(server_url)) {}

  /// Null if the registry has none with the frame's id or GUID. It lives as long as the cache.
  [[nodiscard]] Result<const schema::Definition*> find(const typing::Frame& frame);

 private:
  Result<schema::DefinitionHandle> fetch(const std::string& path);

  std::string server_url_;
  std::map<std::string, schema::DefinitionHandle> by_path_;
  std::optional<int32_t> last_id_;
  const schema::Definition* last_found_ = nullptr;
  size_t misses_ = 0;
  std::chrono::steady_clock::time_point first_miss_;
};

}  // namespace weir::cli
