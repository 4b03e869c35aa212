#include "iceberg/site.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/document.hpp"

namespace weir::iceberg {
namespace {

std::string checksum_part(ByteView contents) { return fmt::format("-{:08x}.", crc32c(contents)); }

}  // namespace

Result<std::string> Site::put(std::string_view ending, ByteView contents) const {
  std::string object = fmt::format("{}/{}-{:016x}{}{}", folder, stream, runtime.random(),
                                   checksum_part(contents), ending);
  WEIR_TRY(store.put(object, contents));
  return object;
}

Result<Bytes> Site::get(const std::string& object) const {
  WEIR_LET(contents, store.get(object));
  if (object.contains(checksum_part(contents))) return std::move(contents);
  return damaged(store.describe(object), "it fails its checksum");
}

std::string root_of(const tier2::ObjectStore& store) {
  std::string place = store.describe(std::string(folder));
  place.resize(place.size() - folder.size());
  return place.starts_with('/') ? "file://" + place : place;
}

std::optional<StreamId> owner_of(std::string_view object) {
  StreamId stream;
  if (absl::ConsumePrefix(&object, folder) && absl::ConsumePrefix(&object, "/") &&
      object.contains('-') && absl::SimpleAtoi(object.substr(0, object.find('-')), &stream.value)) {
    return stream;
  }
  return std::nullopt;
}

}  // namespace weir::iceberg
