#include "protobuf/message_index.hpp"

namespace weir::protobuf {
namespace {

bool find_path(const std::vector<const Message*>& scope, const Message& wanted,
               std::vector<int64_t>& path) {
  for (size_t index = 0; index < scope.size(); ++index) {
    path.push_back(static_cast<int64_t>(index));
    if (scope[index] == &wanted || find_path(scope[index]->nested, wanted, path)) return true;
    path.pop_back();
  }
  return false;
}

}  // namespace

const Message* take_message_index(const File& file, ByteView& payload) {
  const char* next = payload.data();
  uint64_t count = 0;
  if (!get_varint(next, payload.end(), count) || file.top.empty() || unzigzag(count) < 0) {
    return nullptr;
  }
  const Message* message = file.top.front();
  const std::vector<const Message*>* scope = &file.top;
  for (int64_t left = unzigzag(count); left > 0; --left) {
    uint64_t index = 0;
    if (!get_varint(next, payload.end(), index)) return nullptr;
    index = unzigzag(index);
    if (index >= scope->size()) return nullptr;
    message = (*scope)[index];
    scope = &message->nested;
  }
  payload = {next, payload.end()};
  return message->is_map_entry ? nullptr : message;
}

Bytes message_index_of(const File& file, const Message& message) {
  std::vector<int64_t> path;
  if (&message != file.top.front()) find_path(file.top, message, path);
  Bytes bytes;
  append_varint(bytes, zigzag(std::ssize(path)));
  for (const int64_t index : path) append_varint(bytes, zigzag(index));
  return bytes;
}

const Message* matching_message(const File& reader, const File& writer, const Message& written) {
  if (const auto found = reader.by_name.find(written.name); found != reader.by_name.end()) {
    return found->second;
  }
  // A first message that has only been renamed is still the same record.
  const bool is_renamed = &written == writer.top.front() && !reader.top.empty() &&
                          !writer.by_name.contains(reader.top.front()->name);
  return is_renamed ? reader.top.front() : nullptr;
}

}  // namespace weir::protobuf
