#include "base/disk.hpp"

namespace weir {

Result<Bytes> Disk::read_file(const std::string& path) {
  WEIR_LET(file, open(path, OpenMode::read));
  WEIR_LET(size, file->size());
  Bytes contents(size, '\0');
  WEIR_TRY(file->read(0, contents));
  return contents;
}

Status Disk::replace_file(const std::string& path, ByteView contents) {
  return replace_file(path, [&](File& file) { return file.write(0, contents); });
}

Status Disk::replace_file(const std::string& path, const std::function<Status(File&)>& fill) {
  const std::string draft = path + ".draft";
  const auto write_draft = [&]() -> Status {
    WEIR_TRY(remove(draft));
    WEIR_LET(file, open(draft, OpenMode::write));
    WEIR_TRY(fill(*file));
    return file->sync();
  };
  if (Status written = write_draft(); !written) {
    // On a full disk, the space that the draft took matters more than why it cannot be removed.
    std::ignore = remove(draft);
    return written;
  }
  WEIR_TRY(rename(draft, path));
  return sync_directory(path.substr(0, path.rfind('/')));
}

}  // namespace weir
