#include "tier2/probe.hpp"

#include <fmt/format.h>

namespace weir::tier2 {
namespace {

Status check_conditions(ObjectStore& store, const std::string& name, const std::string& first_tag) {
  WEIR_TRY(store.put_if(name, "second", first_tag));
  for (const auto& outdated : {std::optional(first_tag), std::optional<std::string>()}) {
    auto stored = store.put_if(name, "third", outdated);
    if (stored) {
      return fail(ErrorCode::unsupported,
                  "{} ignores If-Match or If-None-Match on a put, so it could not keep two servers "
                  "from damaging each other's data; use a service that honours them",
                  store.describe(""));
    }
    if (stored.error().code != ErrorCode::concurrent_change) WEIR_TRY(stored);
  }
  return {};
}

}  // namespace

Status probe(ObjectStore& store, uint64_t random) {
  const std::string name = fmt::format("manifests/probe-{:016x}", random);
  WEIR_LET(tag, store.put_if(name, "first", std::nullopt));
  const Status checked = check_conditions(store, name, tag);
  const Status removed = store.remove(name);
  return checked ? removed : checked;
}

}  // namespace weir::tier2
