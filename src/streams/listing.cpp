#include "streams/listing.hpp"

#include <cctype>

#include "streams/streams_state.hpp"

namespace weir::streams {

std::generator<StreamHandle> walk(const Streams& streams, Caller caller, std::string prefix,
                                  std::string first) {
  if (StreamHandle stream = streams.find(caller, first); stream && first.starts_with(prefix))
    co_yield std::move(stream);
  // Many walks end early.
  constexpr size_t max_page_streams = 1024;
  std::string after = std::move(first);
  for (size_t limit = 2;; limit = std::min(4 * limit, max_page_streams)) {
    std::vector<StreamHandle> page = streams.list(caller, prefix, {after, limit});
    if (!page.empty()) after = page.back()->name;
    for (StreamHandle& stream : page) co_yield std::move(stream);
    if (page.size() < limit) co_return;
  }
}

std::vector<std::string> beginnings_like(const Streams& streams, const Caller& caller,
                                         std::string_view text) {
  constexpr size_t most = 100;
  std::vector<std::string> found;
  std::vector<std::string> unfinished{""};
  while (!unfinished.empty() && found.size() < most) {
    const std::string beginning = std::move(unfinished.back());
    unfinished.pop_back();
    if (streams.list(caller, beginning, {.limit = 1}).empty()) continue;
    if (beginning.size() == text.size()) {
      found.push_back(beginning);
      continue;
    }
    constexpr char case_bit = 'a' ^ 'A';
    const char next = text[beginning.size()];
    if (std::isalpha(static_cast<unsigned char>(next)) != 0)
      unfinished.push_back(beginning + static_cast<char>(next ^ case_bit));
    unfinished.push_back(beginning + next);
  }
  return found;
}

std::vector<std::string> list_namespaces(const Streams& streams, const Caller& caller, Page page) {
  return streams.state().catalog->view([&](const catalog::Catalog& catalog) {
    return catalog.namespaces(caller.tenant, page.after, page.limit);
  });
}

StreamHandle find_by_short_id(const Streams& streams, const Caller& caller, uint32_t short_id) {
  const StreamHandle stream = streams.state().catalog->view(
      [short_id](const catalog::Catalog& catalog) { return catalog.find_by_short_id(short_id); });
  return stream ? streams.find(caller, stream->id) : nullptr;
}

StreamHandle find_dropped(const Streams& streams, const Caller& caller, std::string_view name) {
  return streams.state().catalog->view(
      [&](const catalog::Catalog& catalog) { return catalog.find_dropped(caller.tenant, name); });
}

std::optional<std::vector<StreamId>> edited_after(const Streams& streams, uint64_t version) {
  return streams.state().catalog->view(
      [&](const catalog::Catalog& catalog) { return catalog.edited_after(version); });
}

}  // namespace weir::streams
