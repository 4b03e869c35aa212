#pragma once

#include <fmt/format.h>

#include "tier2/forwarding_store.hpp"

namespace weir::backup {

/// Shows another store, and refuses every change to it.
class ReadOnlyStore : public tier2::ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  Status put(const std::string& name, ByteView /*contents*/) final { return refuse(name); }
  Status put_file(const std::string& name, const std::string& /*path*/) final {
    return refuse(name);
  }
  Result<std::string> put_if(const std::string& name, ByteView /*contents*/,
                             const std::optional<std::string>& /*tag*/) final {
    return refuse(name);
  }
  Status settle(const std::string& /*name*/) final { return {}; }
  Status remove(const std::string& name) final { return refuse(name); }
  Status sweep(const std::string& folder) final { return refuse(folder); }
  void prefetch(const std::string& /*name*/, uint64_t /*position*/, size_t /*bytes*/) final {}
  ObjectStore& uncached() final { return *this; }

 private:
  [[nodiscard]] std::unexpected<Error> refuse(const std::string& name) const {
    return fail(ErrorCode::unsupported, "{} is open only for reading", describe(name));
  }
};

}  // namespace weir::backup
