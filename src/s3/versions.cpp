#include "s3/versions.hpp"

#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/ListObjectVersionsRequest.h>

namespace weir::s3 {
namespace {

struct Version {
  std::string key;
  std::string id;
};

/// The replaced versions, and after them the markers: without its marker, a deleted object's last
/// version would be current again.
Result<std::vector<Version>> list_old_versions(Client& client, const std::string& prefix) {
  std::vector<Version> versions;
  std::vector<Version> markers;
  auto request = client.request<model::ListObjectVersionsRequest>();
  request.SetPrefix(prefix);
  while (true) {
    WEIR_LET(page, client.send("list the versions of", prefix,
                               [&] { return client.sdk().ListObjectVersions(request); }));
    for (const model::ObjectVersion& version : page.GetVersions()) {
      if (!version.GetIsLatest()) versions.push_back({version.GetKey(), version.GetVersionId()});
    }
    for (const model::DeleteMarkerEntry& marker : page.GetDeleteMarkers()) {
      markers.push_back({marker.GetKey(), marker.GetVersionId()});
    }
    if (!page.GetIsTruncated()) break;
    request.SetKeyMarker(page.GetNextKeyMarker());
    request.SetVersionIdMarker(page.GetNextVersionIdMarker());
  }
  versions.insert(versions.end(), markers.begin(), markers.end());
  return versions;
}

}  // namespace

Status delete_old_versions(Client& client, const std::string& prefix) {
  WEIR_LET(versions, list_old_versions(client, prefix));
  for (const auto& [key, id] : versions) {
    auto request = client.request<model::DeleteObjectRequest>(key);
    request.SetVersionId(id);
    WEIR_TRY(client.send("delete an old version of", key,
                         [&] { return client.sdk().DeleteObject(request); }));
  }
  return {};
}

}  // namespace weir::s3
