#include "iceberg/table.hpp"

#include "base/document.hpp"

namespace weir::iceberg {
namespace {

constexpr DocumentKind table_document{"WICE", 1};

}  // namespace

std::vector<File> Table::files(Content content) const {
  std::vector<File> found;
  for (const Manifest& manifest : manifests) {
    if (manifest.content != content) continue;
    found.insert(found.end(), manifest.files.begin(), manifest.files.end());
  }
  return found;
}

std::vector<std::string> Table::current_objects() const {
  std::vector<std::string> objects;
  if (!metadata.empty()) objects.push_back(metadata);
  if (!snapshots.empty()) objects.push_back(snapshots.back().manifest_list);
  for (const Manifest& manifest : manifests) objects.push_back(manifest.object);
  for (const File& file : files(Content::deletes)) objects.push_back(file.object);
  return objects;
}

std::set<std::string> Table::named_objects() const {
  std::set<std::string> objects;
  for (std::string& object : current_objects()) objects.insert(std::move(object));
  for (const File& file : files(Content::data)) objects.insert(file.object);
  for (const Retired& old : retired) objects.insert(old.object);
  for (const Retired& old : retired_metadata) objects.insert(old.object);
  return objects;
}

Bytes encode_table(const Table& table) { return frame_document(table_document, encode(table)); }

Result<Table> parse_table(ByteView stored, std::string_view name) {
  return parse_document<Table>(table_document, stored, name);
}

}  // namespace weir::iceberg
