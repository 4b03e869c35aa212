#include "files/source.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>

namespace weir::files {
namespace {

constexpr ByteView gzip_signature = "\x1f\x8b";
constexpr size_t spool_step_bytes = 256 * kib;

std::unexpected<Error> system_failure(std::string_view action, std::string_view object) {
  return fail(ErrorCode::io, "cannot {} {}: {}", action, object, std::strerror(errno));
}

/// Makes `source` show `file` from `start` on.
Status map_file(Source& source, Descriptor file, size_t start = 0) {
  const size_t size = lseek(file.get(), 0, SEEK_END);
  source.file = std::move(file);
  source.bytes = {};
  if (size <= start) return {};
  void* const address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, source.file.get(), 0);
  if (address == MAP_FAILED) return system_failure("read", source.name);
  source.mapping = Pin(address, [size](void* mapped) { munmap(mapped, size); });
  source.bytes = ByteView(static_cast<const char*>(address), size).substr(start);
  return {};
}

/// Collects bytes in a file that has no name.
class Spool {
 public:
  explicit Spool(const Source& source) : name_(source.name) {}

  Status append(ByteView bytes) {
    size_bytes_ += bytes.size();
    if (size_bytes_ > max_bytes_ && !is_on_disk_) WEIR_TRY(move_to_disk());
    if (size_bytes_ > max_bytes_) {
      return fail(ErrorCode::disk_full,
                  "{} would take over half of the free space in {}; set TMPDIR to another folder",
                  name_, folder_);
    }
    return write_all(bytes);
  }

  Status show_in(Source& source) const { return map_file(source, Descriptor(dup(file_.get()))); }

 private:
  Status write_all(ByteView bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
      if (written < 0) return system_failure("keep a temporary copy of", name_);
      bytes.remove_prefix(written);
    }
    return {};
  }

  Status move_to_disk() {
    Source held{.name = name_};
    WEIR_TRY(show_in(held));
    if (const char* const chosen = std::getenv("TMPDIR")) folder_ = chosen;
    std::string path = folder_ + "/weir-XXXXXX";
    file_ = Descriptor(mkstemp(path.data()));
    struct statvfs space{};
    if (file_.get() < 0 || unlink(path.c_str()) != 0 || fstatvfs(file_.get(), &space) != 0) {
      return system_failure("make a temporary file in", folder_);
    }
    is_on_disk_ = true;
    max_bytes_ = space.f_bavail * space.f_frsize / 2;
    return write_all(held.bytes);
  }

  std::string name_;
  std::string folder_ = "/tmp";
  Descriptor file_{memfd_create("weir", MFD_CLOEXEC)};
  bool is_on_disk_ = false;
  size_t size_bytes_ = 0;
  size_t max_bytes_ = 64 * mib;
};

Status drain(Source& source, Descriptor pipe, const Source::MayStream& may_stream) {
  using Clock = std::chrono::steady_clock;
  constexpr int pause_ms = 250;
  constexpr std::chrono::seconds patience(2);
  Spool spool(source);
  Bytes start;
  Bytes step(spool_step_bytes, '\0');
  Clock::time_point deadline;
  bool is_undecided = true;
  while (true) {
    pollfd waited{.fd = pipe.get(), .events = POLLIN};
    if (is_undecided && !start.empty() &&
        (Clock::now() > deadline || poll(&waited, 1, pause_ms) == 0)) {
      if (may_stream(start)) {
        source.rest = std::move(pipe);
        break;
      }
      is_undecided = start.size() < spool_step_bytes;
    }
    const ssize_t got = read(pipe.get(), step.data(), step.size());
    if (got < 0) return system_failure("read", source.name);
    if (got == 0) break;
    if (start.empty()) deadline = Clock::now() + patience;
    if (start.size() < spool_step_bytes) start.append(step, 0, got);
    WEIR_TRY(spool.append(ByteView(step).substr(0, got)));
  }
  return spool.show_in(source);
}

Status gunzip(Source& source) {
  constexpr int gzip_window_bits = 16 + MAX_WBITS;
  z_stream stream{};
  WEIR_ASSERT(inflateInit2(&stream, gzip_window_bits) == Z_OK);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  Spool spool(source);
  Bytes step(spool_step_bytes, '\0');
  for (ByteView rest = source.bytes;;) {
    const size_t offered = std::min(rest.size(), gib);
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(step.data());
    stream.avail_out = step.size();
    const int code = inflate(&stream, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END) {
      return fail(ErrorCode::invalid_argument, "{} is a damaged gzip file: {}", source.name,
                  stream.msg != nullptr ? stream.msg : "it is cut short");
    }
    rest.remove_prefix(offered - stream.avail_in);
    WEIR_TRY(spool.append(ByteView(step).substr(0, step.size() - stream.avail_out)));
    if (code == Z_OK) continue;
    if (rest.find_first_not_of('\0') == ByteView::npos) return spool.show_in(source);
    // Files that were compressed one by one and then joined.
    inflateReset(&stream);
  }
}

Status transcode(Source& source, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return fail(ErrorCode::invalid_argument,
                "{} cannot be read as the unknown encoding '{}'; `iconv -l` lists those there are",
                source.name, encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  Spool spool(source);
  Bytes step(spool_step_bytes, '\0');
  char* next = const_cast<char*>(source.bytes.data());
  int64_t line = 1;
  for (size_t left = source.bytes.size(); left > 0;) {
    char* end = step.data();
    size_t room = step.size();
    const bool is_stuck = iconv(converter, &next, &left, &end, &room) == SIZE_MAX && errno != E2BIG;
    line += std::count(step.data(), end, '\n');
    if (is_stuck) {
      return fail(ErrorCode::invalid_argument, "{} line {} is not {} text; check --encoding",
                  source.name, line, encoding);
    }
    WEIR_TRY(spool.append(ByteView(step.data(), end)));
  }
  return spool.show_in(source);
}

/// Leaves the bytes as they come in `source`.
Status take_in(Source& source, Descriptor file, const Source::MayStream& may_stream) {
  struct stat facts{};
  if (file.get() < 0 || fstat(file.get(), &facts) != 0) return system_failure("open", source.name);
  // The kernel's own files claim to be empty, or to fill a page.
  constexpr off_t page_bytes = 4096;
  if (!S_ISREG(facts.st_mode) || facts.st_size <= page_bytes) {
    return drain(source, std::move(file), may_stream);
  }
  const off_t start = lseek(file.get(), 0, SEEK_CUR);
  return map_file(source, std::move(file), start);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool starts_as_parquet(ByteView start) {
  // Thrift follows the signature, where a column called PAR1 would be followed by text.
  return start.starts_with("PAR1\x15");
}

Result<Source> Source::open(const std::string& path, const std::string& encoding,
                            const MayStream& may_stream) {
  Source source{.name = path == "-" ? "standard input" : path};
  Descriptor file(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY));
  WEIR_TRY(take_in(source, std::move(file), [&](ByteView start) {
    return encoding.empty() && !start.starts_with(gzip_signature) && may_stream(start);
  }));
  if (source.bytes.starts_with(gzip_signature)) WEIR_TRY(gunzip(source));
  if (starts_as_parquet(source.bytes)) return source;
  if (!encoding.empty()) WEIR_TRY(transcode(source, encoding));
  // One command may name more files than a process can have open.
  source.file = Descriptor();
  return source;
}

}  // namespace weir::files
