#include "streams/topic_names.hpp"

#include <algorithm>

#include "catalog/catalog.hpp"

namespace weir::streams {
namespace {

constexpr Caller server{catalog::system_tenant};

StreamHandle offsets_topic(const Streams& streams, const Caller& caller) {
  return streams.find(caller, offsets_topic_name) ? nullptr
                                                  : streams.find(server, offsets_topic_name);
}

}  // namespace

StreamHandle find_topic(const Streams& streams, const Caller& caller, std::string_view name) {
  StreamHandle own = streams.find(caller, name);
  return own || name != offsets_topic_name ? own : offsets_topic(streams, caller);
}

StreamHandle find_topic(const Streams& streams, const Caller& caller, StreamId id) {
  if (StreamHandle own = streams.find(caller, id)) return own;
  StreamHandle offsets = offsets_topic(streams, caller);
  return offsets && offsets->id == id ? offsets : nullptr;
}

std::vector<StreamHandle> list_topics(const Streams& streams, const Caller& caller,
                                      std::string_view prefix, Page page) {
  std::vector<StreamHandle> topics = streams.list(caller, prefix, page);
  StreamHandle offsets = offsets_topic(streams, caller);
  if (offsets && offsets_topic_name.starts_with(prefix) && offsets_topic_name > page.after) {
    const auto place = std::ranges::lower_bound(topics, offsets->name, {}, &Stream::name);
    topics.insert(place, std::move(offsets));
    if (topics.size() > page.limit) topics.pop_back();
  }
  return topics;
}

void create_offsets_topic(Streams& streams, Callback<Result<StreamHandle>> done) {
  streams.create(server, std::string(offsets_topic_name),
                 streams.find(InternalStream::groups)->partition_count(), {}, std::move(done));
}

}  // namespace weir::streams
