#include <semaphore>

#include "api/data_routes.hpp"
#include "api/pager.hpp"
#include "api/stream_lookup.hpp"
#include "registry/service.hpp"
#include "typing/record_json.hpp"

namespace weir::api {
namespace {

constexpr int64_t default_page_records = 100;
/// Keeps a quiet connection open through proxies, and bounds how late a new partition is seen.
constexpr std::chrono::seconds heartbeat_interval(5);

/// A record whose schema cannot be had is shown as its bytes, with the reason.
typing::RecordJson::Finder finder_in(const registry::Service& registry, TenantId tenant) {
  return [&registry, tenant](const typing::Frame& frame) -> Result<const schema::Definition*> {
    const auto id =
        frame.id ? registry::SchemaId(*frame.id) : registry.find_guid(tenant, frame.guid);
    if (!id) return nullptr;
    const Result<const schema::Definition*> found = registry.definition(tenant, *id);
    if (found || found.error().code == ErrorCode::not_found) return found.value_or(nullptr);
    return fail(ErrorCode::unfit_record, "{}", found.error().message);
  };
}

/// Fills a response with records, and sends it on whenever it is large.
class RecordReply {
 public:
  RecordReply(const Services& services, http::Exchange& exchange, Pager& pager)
      : exchange_(exchange),
        pager_(pager),
        json_(finder_in(services.registry, exchange.request().caller.tenant)) {}

  Answer<http::Response> page(uint64_t limit) {
    body_ = R"({"records":[)";
    bool is_first = true;
    WEIR_TRY(pager_.read(limit, [&](PartitionId partition, const record::Record& record) {
      if (!std::exchange(is_first, false)) body_ += ',';
      add(partition, record);
      return send_if_full();
    }));
    body_ += R"(],"cursor":")";
    pager_.append_cursor(body_);
    body_ += fmt::format(R"(","more":{}}})"
                         "\n",
                         pager_.has_more());
    return std::move(response_);
  }

  http::Response follow(uint64_t limit) {
    response_.content_type = "text/event-stream";
    response_.headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
    const Answer<void> ended = send_events(limit);
    if (!ended) {
      http::Response failure = response_for(ended.error());
      if (!exchange_.has_sent_part()) return failure;
      body_ += "event: error\ndata: " + failure.body + '\n';
    }
    return std::move(response_);
  }

 private:
  Answer<void> send_events(uint64_t limit) {
    const auto woken = std::make_shared<std::counting_semaphore<>>(0);
    const Pin reaction = exchange_.when_abandoned([woken] { woken->release(); });
    // Without it, a client that reconnects before any record would start at a later end.
    add_id();
    body_ += '\n';
    while (true) {
      WEIR_LET(count, pager_.read(limit, [&](PartitionId partition, const record::Record& record) {
        add_id();
        body_ += "data: ";
        add(partition, record);
        body_ += "\n\n";
        return send_if_full();
      }));
      limit -= count;
      if (limit == 0 || !exchange_.send_part(response_) || exchange_.is_abandoned()) return {};
      const Pin watch = pager_.watch([woken] { woken->release(); });
      if (!woken->try_acquire_for(heartbeat_interval)) body_ += ":\n\n";
      WEIR_TRY(pager_.refresh());
    }
  }

  void add(PartitionId partition, const record::Record& record) {
    headers_.clear();
    for_each_header(record, [&](const record::Header& header) { headers_.push_back(header); });
    WEIR_ASSERT(json_.append_record(partition, record, headers_, body_));
  }

  void add_id() {
    body_ += "id: ";
    pager_.append_cursor(body_);
    body_ += '\n';
  }

  bool send_if_full() {
    return body_.size() < part_bytes ||
           (exchange_.send_part(response_) && !exchange_.is_abandoned());
  }

  http::Exchange& exchange_;
  Pager& pager_;
  typing::RecordJson json_;
  std::vector<record::Header> headers_;
  http::Response response_;
  std::string& body_ = response_.body;
};

Answer<http::Response> read_records(const Services& services, http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  WEIR_LET(partition, partition_asked(request));
  WEIR_LET(limit, number_of(request, "limit", 0, INT64_MAX));
  WEIR_LET(follows, flag_of(request, "follow"));
  if (!find(request.query, "follow")) {
    follows = find(request.headers, "accept").value_or("").contains("text/event-stream");
  }
  const std::optional<std::string_view> to = find(request.query, "to");
  if (follows && to) return reject(400, "following has no end, so it does not take 'to'");

  WEIR_LET(stream, named_stream(services, request));
  Pager pager(services.streams, request.caller, stream, partition);
  // A client that reconnects sends its first URL again, with the header.
  const auto cursor =
      find(request.headers, "last-event-id").or_else([&] { return find(request.query, "cursor"); });
  WEIR_TRY(cursor ? pager.resume(*cursor)
                  : pager.start_at(find(request.query, "from").value_or("start")));
  if (to) WEIR_TRY(pager.end_at(*to));
  RecordReply reply(services, exchange, pager);
  if (follows) return reply.follow(limit.value_or(INT64_MAX));
  return reply.page(limit.value_or(default_page_records));
}

}  // namespace

http::Route read_route(const Services& services) {
  return {
      "GET",
      "/v1/streams/{name}/records",
      "Gives a page of committed records, or follows them as server-sent events",
      {{"from", "string",
        "start, end, an offset, a count such as -10, an age such as -1h, or an ISO 8601 time"},
       {"to", "string", "Stops before this, which is spelled as `from` is"},
       {"cursor", "string", "Goes on after an earlier page, in place of `from`"},
       {"limit", "integer", "The most records to give; for a page, 100 by default"},
       {"partition", "integer", "Reads only this partition"},
       {"follow", "boolean", "Answers with text/event-stream, as accepting that type also does"},
       {"Last-Event-ID", "string", "Goes on after this event", true}},
      "",
      "Page",
      answering(services, read_records)};
}

}  // namespace weir::api
