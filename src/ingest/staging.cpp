#include "ingest/staging.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <deque>
#include <mutex>

#include "record/compression.hpp"

namespace weir::ingest {
namespace {

constexpr size_t max_held_bytes = 16 * mib;

/// A file that goes when it is closed, or when the server dies.
class SpillFile {
 public:
  SpillFile() = default;
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile() { close(); }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }

  Status open(const std::string& directory) {
    std::string path = directory + "/staged-XXXXXX";
    descriptor_ = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0 || ::unlink(path.c_str()) != 0) return failure(errno);
    return {};
  }

  void close() {
    if (is_open()) ::close(std::exchange(descriptor_, -1));
  }

  Status write(uint64_t position, ByteView bytes) const {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), position);
    if (written == std::ssize(bytes)) return {};
    return failure(written < 0 ? errno : ENOSPC);
  }

  Status read(uint64_t position, std::span<char> into) const {
    const ssize_t got = ::pread(descriptor_, into.data(), into.size(), position);
    if (got == std::ssize(into)) return {};
    return failure(got < 0 ? errno : EIO);
  }

 private:
  static std::unexpected<Error> failure(int number) {
    return fail(number == ENOSPC || number == EDQUOT ? ErrorCode::disk_full : ErrorCode::io,
                "cannot keep the transaction's records in the data directory: {}",
                std::generic_category().message(number));
  }

  int descriptor_ = -1;
};

}  // namespace

struct Staging::State {
  struct Held {
    Entry entry;
    /// Empty if the batch is in the file.
    Bytes batch;
    /// The size of the file before the batch.
    uint64_t position = 0;
    Reservation memory;
  };

  Status spill(Held& held) {
    if (!file.is_open()) {
      WEIR_LET(space, streams.disk_space());
      max_file_bytes = space.free_bytes / 2;
      WEIR_TRY(file.open(streams.options().data_directory));
    }
    if (file_bytes + held.batch.size() > max_file_bytes) {
      return fail(ErrorCode::disk_full,
                  "the transaction's records take over half of the free disk space, {} MiB; commit "
                  "in smaller parts, or add space",
                  max_file_bytes / mib);
    }
    WEIR_TRY(file.write(file_bytes, held.batch));
    file_bytes += std::exchange(held.batch, {}).size();
    return {};
  }

  /// Leaves the second half of the budget's spare room to requests, which cannot spill.
  [[nodiscard]] bool may_hold(size_t bytes) const {
    const MemoryBudget& memory = streams.memory();
    return held_bytes + bytes <= std::min(max_held_bytes, memory.capacity_bytes() / 64) &&
           memory.used_bytes() + bytes < memory.capacity_bytes() - memory.largest_wait_bytes() / 2;
  }

  streams::Streams& streams;
  SpillFile file;
  uint64_t file_bytes = 0;
  uint64_t max_file_bytes = 0;
  size_t held_bytes = 0;
  /// Guards the list, whose items do not change.
  std::mutex mutex;
  std::deque<Held> batches;
};

Staging::Staging(streams::Streams& streams) : state_(std::make_unique<State>(streams)) {}

Staging::~Staging() = default;

Status Staging::add(const streams::StreamHandle& stream, std::vector<Encoded> batches) {
  State& state = *state_;
  MemoryBudget& memory = state.streams.memory();
  for (Encoded& encoded : batches) {
    if (const size_t most = memory.capacity_bytes() / 16 / sizeof(State::Held); count() >= most) {
      return fail(ErrorCode::limit_exceeded,
                  "a transaction can hold {} writes; put more rows in each statement, commit "
                  "sooner, or raise --memory",
                  most);
    }
    const size_t size = encoded.batch.size();
    State::Held held{{stream, encoded.partition, size}, std::move(encoded.batch), state.file_bytes};
    if (state.may_hold(size)) {
      state.held_bytes += size;
    } else {
      WEIR_TRY(state.spill(held));
    }
    held.memory = memory.overdraw(sizeof(held) + held.batch.size());
    const std::scoped_lock lock(state.mutex);
    state.batches.push_back(std::move(held));
  }
  return {};
}

size_t Staging::count() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->batches.size();
}

void Staging::truncate(size_t kept) {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  for (; state.batches.size() > kept; state.batches.pop_back()) {
    state.held_bytes -= state.batches.back().batch.size();
    state.file_bytes = state.batches.back().position;
  }
  if (state.file_bytes == 0) state.file.close();
}

Staging::Entry Staging::entry(size_t index) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->batches.at(index).entry;
}

std::vector<size_t> Staging::batches_of(StreamId stream, size_t end) const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<size_t> found;
  for (size_t index = 0; index < std::min(end, state_->batches.size()); ++index) {
    if (state_->batches[index].entry.stream->id == stream) found.push_back(index);
  }
  return found;
}

Status Staging::read(size_t index, Bytes& to) const {
  const std::scoped_lock lock(state_->mutex);
  // A cursor may outlive the rollback of what it was reading.
  if (index >= state_->batches.size()) {
    return fail(ErrorCode::unavailable, "the records that this query reads have been rolled back");
  }
  const State::Held& held = state_->batches[index];
  const size_t size = held.entry.size_bytes;
  to.reserve(size + record::read_padding_bytes);
  if (!held.batch.empty()) {
    to.assign(held.batch);
    return {};
  }
  to.resize_and_overwrite(size, [size](char*, size_t) { return size; });
  return state_->file.read(held.position, to);
}

}  // namespace weir::ingest
