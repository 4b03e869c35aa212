#include "record/repack.hpp"

#include <lz4frame.h>
#include <snappy.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <utility>

#include "record/builder.hpp"

namespace weir::record {
namespace {

/// Appends what `write(room)` puts in `most_bytes` of room; it returns how much that was.
template <typename Write>
void append_within(Bytes& to, size_t most_bytes, Write write) {
  const size_t start = to.size();
  to.resize_and_overwrite(start + most_bytes,
                          [&](char* data, size_t) { return start + write(data + start); });
}

void append_gzip(Bytes& to, ByteView plain, int level) {
  constexpr int gzip_window_bits = 16 + MAX_WBITS;
  constexpr int default_memory_level = 8;
  z_stream stream{};
  WEIR_ASSERT(deflateInit2(&stream, level, Z_DEFLATED, gzip_window_bits, default_memory_level,
                           Z_DEFAULT_STRATEGY) == Z_OK);
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.avail_out = deflateBound(&stream, plain.size());
  append_within(to, stream.avail_out, [&](char* room) {
    stream.next_out = reinterpret_cast<Bytef*>(room);
    WEIR_ASSERT(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    return stream.total_out;
  });
  deflateEnd(&stream);
}

/// One raw block, as librdkafka writes it. Java reads that as well as its own framing.
void append_snappy(Bytes& to, ByteView plain) {
  append_within(to, snappy::MaxCompressedLength(plain.size()), [&](char* room) {
    size_t bytes = 0;
    snappy::RawCompress(plain.data(), plain.size(), room, &bytes);
    return bytes;
  });
}

void append_lz4(Bytes& to, ByteView plain, int level) {
  // Java reads only independent blocks.
  const LZ4F_preferences_t preferences{.frameInfo = {.blockMode = LZ4F_blockIndependent},
                                       .compressionLevel = level};
  const size_t most_bytes = LZ4F_compressFrameBound(plain.size(), &preferences);
  append_within(to, most_bytes, [&](char* room) {
    const size_t bytes =
        LZ4F_compressFrame(room, most_bytes, plain.data(), plain.size(), &preferences);
    WEIR_ASSERT(!LZ4F_isError(bytes));
    return bytes;
  });
}

void append_zstd(Bytes& to, ByteView plain, int level) {
  using Context = std::unique_ptr<ZSTD_CCtx, decltype([](ZSTD_CCtx* one) { ZSTD_freeCCtx(one); })>;
  thread_local Context context;
  if (!context) context.reset(ZSTD_createCCtx());
  const size_t most_bytes = ZSTD_compressBound(plain.size());
  append_within(to, most_bytes, [&](char* room) {
    const size_t bytes =
        ZSTD_compressCCtx(context.get(), room, most_bytes, plain.data(), plain.size(), level);
    WEIR_ASSERT(!ZSTD_isError(bytes));
    return bytes;
  });
  if (ZSTD_sizeof_CCtx(context.get()) > 4 * mib) context.reset();
}

}  // namespace

void append_compressed(Bytes& to, ByteView plain, Codec codec, std::optional<int> level) {
  switch (codec) {
    case Codec::none:
      to.append(plain);
      return;
    case Codec::gzip:
      return append_gzip(to, plain, level.value_or(Z_DEFAULT_COMPRESSION));
    case Codec::snappy:
      return append_snappy(to, plain);
    case Codec::lz4:
      return append_lz4(to, plain, level.value_or(0));
    case Codec::zstd:
      return append_zstd(to, plain, level.value_or(ZSTD_CLEVEL_DEFAULT));
  }
}

Result<Bytes> repack(const Batch& original, ByteView records, int32_t record_count, Codec codec,
                     std::optional<int> level) {
  // Clients expect an empty batch to have no payload at all.
  if (record_count == 0) codec = Codec::none;
  Bytes bytes(original.bytes().substr(0, layout::records));
  store_big_endian<uint16_t>(
      bytes.data() + layout::attributes,
      (original.attributes() & ~attribute::codec) | std::to_underlying(codec));
  store_big_endian(bytes.data() + layout::record_count, record_count);
  append_compressed(bytes, records, codec, level);
  if (bytes.size() > INT32_MAX) {
    return fail(ErrorCode::batch_too_large, "{} bytes do not fit in one batch", bytes.size());
  }
  bytes.shrink_to_fit();
  seal(bytes);
  return bytes;
}

}  // namespace weir::record
