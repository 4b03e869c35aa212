#include "record/compression.hpp"

#include <lz4frame.h>
#include <snappy.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <span>

namespace weir::record {
namespace {

/// Decompressed bytes, in a buffer that grows only as far as they really reach.
class Output {
 public:
  void reset(size_t max_bytes) {
    size_ = 0;
    max_bytes_ = max_bytes;
  }

  void trim() {
    if (capacity_ <= 4 * mib) return;
    data_.reset();
    capacity_ = 0;
  }

  /// Room for `bytes` more, or for whatever is convenient if a codec cannot say how much it needs.
  Result<std::span<char>> room(size_t bytes = 1) {
    // One byte past the limit lets a streaming codec show that it has gone beyond it.
    if (size_ + bytes > max_bytes_ + 1) return too_large();
    if (size_ + bytes > capacity_) {
      capacity_ = std::min(std::max({size_ + bytes, 2 * capacity_, 64 * kib}), max_bytes_ + 1);
      void* const grown = std::realloc(data_.release(), capacity_ + read_padding_bytes);
      WEIR_ASSERT(grown != nullptr);
      data_.reset(static_cast<char*>(grown));
    }
    return std::span(data_.get() + size_, capacity_ - size_);
  }

  void advance(size_t bytes) { size_ += bytes; }

  [[nodiscard]] Result<ByteView> view() const {
    if (size_ > max_bytes_) return too_large();
    return ByteView(data_.get(), size_);
  }

 private:
  [[nodiscard]] std::unexpected<Error> too_large() const {
    return fail(ErrorCode::batch_too_large,
                "the batch decompresses to more than {} bytes (max-decompressed-bytes); "
                "send smaller batches",
                max_bytes_);
  }

  std::unique_ptr<char, decltype([](char* data) { std::free(data); })> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t max_bytes_ = 0;
};

std::unexpected<Error> malformed(std::string_view codec) {
  return fail(ErrorCode::invalid_batch, "the batch's records are not valid {} data", codec);
}

struct Progress {
  size_t consumed_bytes;
  size_t produced_bytes;
  bool finished;
  bool failed;
};

/// Drives a streaming codec over one frame. Some clients stop reading at the end of the first
/// frame, so a payload with anything after it would lose records and is refused.
template <typename Step>
Status drain(std::string_view codec, ByteView input, Output& output, Step step) {
  while (true) {
    WEIR_LET(room, output.room());
    const Progress progress = step(input, room);
    if (progress.failed) return malformed(codec);
    input.remove_prefix(progress.consumed_bytes);
    output.advance(progress.produced_bytes);
    if (progress.finished) return input.empty() ? Status() : malformed(codec);
    if (progress.consumed_bytes == 0 && progress.produced_bytes == 0) return malformed(codec);
  }
}

Status decompress_gzip(ByteView payload, Output& output) {
  constexpr int gzip_window_bits = 16 + MAX_WBITS;
  z_stream stream{};
  WEIR_ASSERT(inflateInit2(&stream, gzip_window_bits) == Z_OK);
  Status status = drain("gzip", payload, output, [&](ByteView input, std::span<char> room) {
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = input.size();
    stream.next_out = reinterpret_cast<Bytef*>(room.data());
    stream.avail_out = room.size();
    const int code = inflate(&stream, Z_NO_FLUSH);
    return Progress{input.size() - stream.avail_in, room.size() - stream.avail_out,
                    code == Z_STREAM_END, code != Z_OK && code != Z_STREAM_END};
  });
  inflateEnd(&stream);
  return status;
}

Status decompress_snappy_block(ByteView block, Output& output) {
  size_t bytes = 0;
  if (!snappy::GetUncompressedLength(block.data(), block.size(), &bytes))
    return malformed("snappy");
  WEIR_LET(room, output.room(bytes));
  if (!snappy::RawUncompress(block.data(), block.size(), room.data())) return malformed("snappy");
  output.advance(bytes);
  return {};
}

/// librdkafka sends one raw block; Java sends length-prefixed blocks after a 16-byte header.
Status decompress_snappy(ByteView payload, Output& output) {
  constexpr ByteView java_magic("\x82SNAPPY\0", 8);
  constexpr size_t java_header_bytes = 16;
  if (payload.size() < java_header_bytes || !payload.starts_with(java_magic)) {
    return decompress_snappy_block(payload, output);
  }
  const auto version = load_big_endian<int32_t>(payload.data() + java_magic.size());
  if (version < 1) return malformed("snappy");
  payload.remove_prefix(java_header_bytes);
  while (!payload.empty()) {
    if (payload.size() < sizeof(uint32_t)) return malformed("snappy");
    const auto bytes = load_big_endian<uint32_t>(payload.data());
    payload.remove_prefix(sizeof(uint32_t));
    if (bytes > payload.size()) return malformed("snappy");
    WEIR_TRY(decompress_snappy_block(payload.substr(0, bytes), output));
    payload.remove_prefix(bytes);
  }
  return {};
}

Status decompress_lz4(LZ4F_dctx*& context, ByteView payload, Output& output) {
  // Java reads only plain frames of independent blocks, without a dictionary.
  constexpr ByteView magic = "\x04\x22\x4d\x18";
  constexpr char independent_blocks = 0x20;
  constexpr char dictionary = 0x01;
  if (payload.size() <= magic.size() || !payload.starts_with(magic) ||
      (payload[magic.size()] & (independent_blocks | dictionary)) != independent_blocks) {
    return malformed("lz4 (a frame of independent blocks)");
  }
  if (context == nullptr) {
    WEIR_ASSERT(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
  }
  LZ4F_resetDecompressionContext(context);
  return drain("lz4", payload, output, [&](ByteView input, std::span<char> room) {
    size_t consumed = input.size();
    size_t produced = room.size();
    const size_t code =
        LZ4F_decompress(context, room.data(), &produced, input.data(), &consumed, nullptr);
    return Progress{consumed, produced, code == 0, LZ4F_isError(code) != 0};
  });
}

Status decompress_zstd(ZSTD_DCtx*& context, ByteView payload, Output& output) {
  if (context == nullptr) context = ZSTD_createDCtx();
  ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
  return drain("zstd", payload, output, [&](ByteView input, std::span<char> room) {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const size_t code = ZSTD_decompressStream(context, &to, &from);
    // Several frames in a row are one valid zstd stream.
    return Progress{from.pos, to.pos, code == 0 && from.pos == from.size, ZSTD_isError(code) != 0};
  });
}

}  // namespace

struct Decompressor::State {
  ~State() {
    LZ4F_freeDecompressionContext(lz4);
    ZSTD_freeDCtx(zstd);
  }

  Status decompress(const Batch& batch) {
    switch (batch.codec()) {
      case Codec::gzip:
        return decompress_gzip(batch.payload(), output);
      case Codec::snappy:
        return decompress_snappy(batch.payload(), output);
      case Codec::lz4:
        return decompress_lz4(lz4, batch.payload(), output);
      case Codec::zstd:
        return decompress_zstd(zstd, batch.payload(), output);
      default:
        return fail(ErrorCode::invalid_batch,
                    "the batch has the unknown codec {}; use gzip, snappy, lz4, zstd or none",
                    std::to_underlying(batch.codec()));
    }
  }

  Output output;
  LZ4F_dctx* lz4 = nullptr;
  ZSTD_DCtx* zstd = nullptr;
};

Decompressor::Decompressor() = default;
Decompressor::~Decompressor() = default;
Decompressor::Decompressor(Decompressor&&) noexcept = default;
Decompressor& Decompressor::operator=(Decompressor&&) noexcept = default;

void Decompressor::trim() {
  if (!state_) return;
  state_->output.trim();
  if (ZSTD_sizeof_DCtx(state_->zstd) > 16 * mib)
    ZSTD_freeDCtx(std::exchange(state_->zstd, nullptr));
}

Result<ByteView> Decompressor::decompress(const Batch& batch, size_t max_bytes) {
  if (!state_) state_ = std::make_unique<State>();
  state_->output.reset(max_bytes);
  WEIR_TRY(state_->decompress(batch));
  return state_->output.view();
}

}  // namespace weir::record
