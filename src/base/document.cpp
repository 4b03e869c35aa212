#include "base/document.hpp"

namespace weir {

Bytes frame_document(const DocumentKind& kind, ByteView body) {
  Bytes stored(kind.magic);
  stored += static_cast<char>(kind.version);
  stored += body;
  char checksum[sizeof(uint32_t)];
  store_big_endian(checksum, crc32c(stored));
  return stored.append(checksum, sizeof checksum);
}

Result<ByteView> unframe_document(const DocumentKind& kind, ByteView stored,
                                  std::string_view name) {
  const size_t header_bytes = kind.magic.size() + 1;
  if (stored.size() < header_bytes + sizeof(uint32_t)) return damaged(name, "it is cut short");
  const ByteView covered = stored.substr(0, stored.size() - sizeof(uint32_t));
  if (load_big_endian<uint32_t>(stored.data() + covered.size()) != crc32c(covered)) {
    return damaged(name, "its checksum is wrong");
  }
  if (!stored.starts_with(kind.magic)) return damaged(name, "it is another kind of file");
  if (const auto version = static_cast<uint8_t>(stored[kind.magic.size()]);
      version > kind.version) {
    return fail(ErrorCode::unsupported,
                "{} has format version {}, and this Weir reads up to {}; run a newer Weir", name,
                version, kind.version);
  }
  return covered.substr(header_bytes);
}

std::unexpected<Error> damaged(std::string_view name, std::string_view how) {
  return fail(ErrorCode::damaged,
              "{} is damaged: {}; check the disk, and restore the file from a backup", name, how);
}

}  // namespace weir
