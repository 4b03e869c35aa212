#include "lake/listing.hpp"

#include <algorithm>
#include <set>

#include "base/document.hpp"

namespace weir::lake {
namespace {

constexpr uint8_t record_version = 1;

/// A stream's progress has no name, and a file has that of its object.
Bytes key_of(StreamId stream, ByteView name = {}) { return encode(record_version, stream, name); }

std::set<const File*> files_of(const Table* table) {
  std::set<const File*> files;
  if (table == nullptr) return files;
  for (const FileHandle& file : table->files) files.insert(file.get());
  return files;
}

}  // namespace

Status Listing::apply(ByteView key, std::optional<ByteView> value) {
  uint8_t version = 0;
  StreamId stream;
  std::string name;
  bool parses = decode(key, version, stream, name) && version == record_version;
  if (!value && name.empty()) {
    tables_.erase(stream);
  } else if (!value) {
    if (const auto found = tables_.find(stream); found != tables_.end())
      found->second.files.erase(name);
  } else if (name.empty()) {
    parses &= decode(*value, tables_[stream].progress);
  } else {
    auto file = std::make_shared<File>();
    parses &= decode(*value, *file) && !file->runs.empty();
    tables_[stream].files[name] = std::move(file);
  }
  if (!parses) return damaged("the list of Parquet files", "a record does not parse");
  return {};
}

std::map<StreamId, TableHandle> Listing::take() {
  std::map<StreamId, TableHandle> tables;
  for (auto& [stream, gathered] : std::exchange(tables_, {})) {
    Table table{stream, std::move(gathered.progress)};
    for (auto& [name, file] : gathered.files) table.files.push_back(std::move(file));
    std::ranges::stable_sort(table.files, {}, &File::visible_at);
    tables.emplace(stream, std::make_shared<Table>(std::move(table)));
  }
  return tables;
}

void add_changes(const Table* from, const Table* to, std::vector<streams::StateChange>& changes) {
  if (to == nullptr) {
    if (from != nullptr) changes.push_back({key_of(from->stream), std::nullopt});
    return;
  }
  changes.push_back({key_of(to->stream), encode(to->progress)});
  std::set<const File*> gone = files_of(from);
  for (const FileHandle& file : to->files) {
    if (gone.erase(file.get()) == 0) {
      changes.push_back({key_of(to->stream, file->object.name), encode(*file)});
    }
  }
  for (const File* file : gone) {
    changes.push_back({key_of(to->stream, file->object.name), std::nullopt});
  }
}

}  // namespace weir::lake
