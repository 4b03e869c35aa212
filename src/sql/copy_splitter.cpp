#include <algorithm>
#include <cstring>
#include <utility>

#include "sql/copy_rows.hpp"

namespace weir::sql {
namespace {

constexpr ByteView byte_order_mark = "\xef\xbb\xbf";

size_t count_lines(ByteView data) {
  size_t count = 0;
  for (size_t end = data.find('\n'); end != ByteView::npos; end = data.find('\n', end + 1)) ++count;
  return count;
}

}  // namespace

Outcome<void> CopySplitter::add(ByteView data) {
  if (has_ended_) {
    if (data.empty() || options_.format != CopyOptions::Format::binary) return {};
    return refuse(Condition::bad_copy_file_format, "received copy data after EOF marker");
  }
  pending_ += data;
  if (!has_begun_) {
    WEIR_LET(has_begun, skip_preamble());
    has_begun_ = has_begun;
  }
  if (!has_begun_) return {};
  if (options_.format == CopyOptions::Format::binary) {
    WEIR_TRY(scan_binary());
  } else if (options_.format == CopyOptions::Format::csv) {
    scan_quoted();
  } else {
    scan_lines();
  }
  if (pending_.size() - whole_ <= max_row_bytes_) return {};
  return refuse(Condition::program_limit_exceeded, "a row of COPY can have at most {} bytes{}",
                max_row_bytes_, in_quotes_ ? "; a quote may be unclosed" : "");
}

Outcome<void> CopySplitter::finish() {
  if (options_.format == CopyOptions::Format::binary) {
    if (has_begun_ && whole_ == pending_.size()) return {};
    return refuse(
        Condition::bad_copy_file_format, "{}",
        has_begun_ ? "unexpected EOF in COPY data" : "COPY file signature not recognized");
  }
  if (options_.format == CopyOptions::Format::text && ByteView(pending_).substr(whole_) == "\\.") {
    pending_.resize(whole_);
  }
  whole_ = scanned_ = pending_.size();
  has_ended_ = true;
  return {};
}

CopyBlock CopySplitter::take() {
  Bytes rest;
  if (!has_ended_) rest.reserve(pending_.capacity());
  rest.append(pending_, whole_);
  pending_.resize(whole_);
  CopyBlock block{std::exchange(pending_, std::move(rest)), line_};
  scanned_ -= std::exchange(whole_, 0);
  line_ += options_.format == CopyOptions::Format::binary ? std::exchange(whole_rows_, 0)
                                                          : count_lines(block.data);
  return block;
}

Outcome<bool> CopySplitter::skip_preamble() {
  if (options_.format != CopyOptions::Format::binary) {
    if (pending_.size() < byte_order_mark.size() && byte_order_mark.starts_with(pending_)) {
      return false;
    }
    if (pending_.starts_with(byte_order_mark)) pending_.erase(0, byte_order_mark.size());
    return true;
  }
  constexpr size_t fixed_bytes = binary_copy_signature.size() + 2 * sizeof(uint32_t);
  if (pending_.size() < fixed_bytes) return false;
  const char* const numbers = pending_.data() + binary_copy_signature.size();
  const size_t extension_bytes = load_big_endian<uint32_t>(numbers + sizeof(uint32_t));
  // The upper half of the flags changes the format.
  if (!pending_.starts_with(binary_copy_signature) || load_big_endian<uint16_t>(numbers) != 0 ||
      extension_bytes > max_row_bytes_) {
    return refuse(Condition::bad_copy_file_format, "COPY file signature not recognized");
  }
  if (pending_.size() < fixed_bytes + extension_bytes) return false;
  pending_.erase(0, fixed_bytes + extension_bytes);
  return true;
}

void CopySplitter::scan_lines() {
  while (!has_ended_) {
    const size_t place = pending_.find('\n', scanned_);
    if (place == Bytes::npos) break;
    scanned_ = place + 1;
    end_line(place);
  }
  scanned_ = pending_.size();
}

void CopySplitter::end_line(size_t place) {
  if (options_.format == CopyOptions::Format::text) {
    const ByteView line = ByteView(pending_).substr(whole_, place - whole_);
    // Counting from npos gives the whole line.
    const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    if (backslashes % 2 == 1) return;
    has_ended_ = line == "\\." || line == "\\.\r";
    if (has_ended_) return pending_.resize(whole_);
  }
  whole_ = place + 1;
}

void CopySplitter::scan_quoted() {
  const ByteView data = pending_;
  while (scanned_ < data.size()) {
    if (!in_quotes_) {
      const size_t quote = std::min(data.find(options_.quote, scanned_), data.size());
      const void* line_end = ::memrchr(data.data() + scanned_, '\n', quote - scanned_);
      if (line_end != nullptr) end_line(static_cast<const char*>(line_end) - data.data());
      in_quotes_ = quote < data.size();
      scanned_ = std::min(quote + 1, data.size());
      continue;
    }
    while (scanned_ < data.size() && data[scanned_] != options_.quote &&
           data[scanned_] != options_.escape) {
      ++scanned_;
    }
    if (scanned_ == data.size()) return;
    // A doubled quote closes and opens again.
    if (data[scanned_] == options_.quote) {
      in_quotes_ = false;
      ++scanned_;
    } else if (scanned_ + 1 < data.size()) {
      scanned_ += 2;
    } else {
      return;
    }
  }
}

Outcome<void> CopySplitter::scan_binary() {
  while (pending_.size() - whole_ >= sizeof(int16_t)) {
    const auto field_count = load_big_endian<int16_t>(pending_.data() + whole_);
    size_t end = whole_ + sizeof(int16_t);
    if (field_count == -1) {
      has_ended_ = true;
      const Bytes surplus = pending_.substr(end);
      pending_.resize(whole_);
      return add(surplus);
    }
    for (int field = 0; field < field_count; ++field) {
      if (end + sizeof(int32_t) > pending_.size()) return {};
      const auto length = load_big_endian<int32_t>(pending_.data() + end);
      if (length < -1) return refuse(Condition::bad_copy_file_format, "invalid field size");
      end += sizeof(int32_t) + std::max(length, 0);
    }
    if (end > pending_.size()) return {};
    whole_ = scanned_ = end;
    ++whole_rows_;
  }
  return {};
}

}  // namespace weir::sql
