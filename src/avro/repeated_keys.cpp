#include "avro/repeated_keys.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace weir::avro {
namespace {

using schema::Sink;

/// Up to this many keys, comparing all pairs is cheaper than hashing.
constexpr size_t few_keys = 16;

bool has_value(const Sink& sink, size_t row) {
  return duckdb::FlatVector::Validity(*sink.vector).RowIsValid(row);
}

bool has_text(const Sink& sink) {
  return sink.type.InternalType() == duckdb::PhysicalType::VARCHAR;
}

size_t width_of(const Sink& sink) { return duckdb::GetTypeIdSize(sink.type.InternalType()); }

/// Appends bytes that only equal values share.
void append_identity(Sink& sink, size_t row, Bytes& to) {
  to += has_value(sink, row) ? 'v' : 'n';
  if (!has_value(sink, row)) return;
  if (sink.is_struct()) {
    for (Sink& part : sink.parts) append_identity(part, row, to);
  } else if (!sink.parts.empty()) {
    const auto [first, count] = sink.at<duckdb::list_entry_t>(row);
    for (size_t entry = first; entry < first + count; ++entry) {
      for (Sink& part : sink.parts) append_identity(part, entry, to);
    }
    to += ']';
  } else if (has_text(sink)) {
    const auto& text = sink.at<duckdb::string_t>(row);
    absl::StrAppend(&to, text.GetSize(), ":", ByteView(text.GetData(), text.GetSize()));
  } else {
    to.append(reinterpret_cast<const char*>(sink.data) + row * width_of(sink), width_of(sink));
  }
}

void copy_row(Sink& sink, size_t from, size_t to) {
  duckdb::FlatVector::Validity(*sink.vector).Set(to, has_value(sink, from));
  if (sink.is_struct()) {
    for (Sink& part : sink.parts) copy_row(part, from, to);
  } else {
    const size_t width = width_of(sink);
    std::memmove(sink.data + to * width, sink.data + from * width, width);
  }
}

bool may_repeat(Sink& keys, size_t first, size_t end) {
  if (end - first < 2) return false;
  if (end - first > few_keys || !has_text(keys)) return true;
  for (size_t one = first; one < end; ++one) {
    for (size_t other = first; other < one; ++other) {
      if (keys.at<duckdb::string_t>(one) == keys.at<duckdb::string_t>(other)) return true;
    }
  }
  return false;
}

}  // namespace

void merge_repeated_keys(Sink& map, size_t first) {
  if (!may_repeat(map.parts[0], first, map.size)) return;
  absl::flat_hash_map<Bytes, size_t> places;
  Bytes identity;
  for (size_t entry = first; entry < map.size; ++entry) {
    identity.clear();
    append_identity(map.parts[0], entry, identity);
    const size_t place = places.try_emplace(identity, first + places.size()).first->second;
    if (place == entry) continue;
    for (Sink& part : map.parts) copy_row(part, entry, place);
  }
  while (map.size > first + places.size()) {
    --map.size;
    for (Sink& part : map.parts) part.set_valid(map.size, true);
  }
}

void merge_repeated_keys(std::string& json, std::span<const size_t> starts) {
  absl::flat_hash_map<ByteView, size_t> places;
  std::vector<ByteView> members;
  for (size_t index = 0; index < starts.size(); ++index) {
    const size_t end = index + 1 < starts.size() ? starts[index + 1] - 1 : json.size();
    const ByteView member = ByteView(json).substr(starts[index], end - starts[index]);
    size_t quote = 1;
    while (member[quote] != '"') quote += member[quote] == '\\' ? 2 : 1;
    const size_t place = places.try_emplace(member.substr(0, quote), places.size()).first->second;
    members.resize(places.size());
    members[place] = member;
  }
  if (members.size() < starts.size()) {
    json.replace(starts[0], std::string::npos, absl::StrJoin(members, ","));
  }
}

}  // namespace weir::avro
