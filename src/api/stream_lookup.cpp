#include "api/stream_lookup.hpp"

#include <ranges>

#include "api/data_routes.hpp"
#include "streams/streams.hpp"

namespace weir::api {
namespace {

constexpr int64_t max_listed_streams = 100'000;

Answer<http::Response> list_streams(const Services& services, http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  const std::string_view prefix = find(request.query, "prefix").value_or("");
  const std::string_view after = find(request.query, "after").value_or("");
  WEIR_LET(asked, number_of(request, "limit", 1, max_listed_streams));
  const auto limit = static_cast<size_t>(asked.value_or(max_listed_streams));
  const std::vector<streams::StreamHandle> listed =
      services.streams.list(request.caller, prefix, {after, limit + 1});
  http::Response response{.body = R"({"streams":[)"};
  std::string& body = response.body;
  for (const streams::StreamHandle& stream : listed | std::views::take(limit)) {
    if (!body.ends_with('[')) body += ',';
    body += fmt::format(R"({{"name":"{}","partitions":{},"configs":{{)", stream->name,
                        stream->partition_count());
    for (const auto& [name, value] : stream->config.settings) {
      body += fmt::format("{}{}:{}", body.ends_with('{') ? "" : ",", http::quoted(name),
                          http::quoted(value));
    }
    body += '}';
    if (const catalog::Declaration* declared = stream->declaration.get()) {
      body += fmt::format(R"(,"value_schema":{})", declared->value_schema);
      if (declared->key_schema != 0)
        body += fmt::format(R"(,"key_schema":{})", declared->key_schema);
    }
    body += '}';
  }
  body += listed.size() > limit ? "],\"more\":true}\n" : "]}\n";
  return response;
}

}  // namespace

http::Handler answering(const Services& services, StreamAction action) {
  return [services, action](http::Exchange& exchange) {
    Answer<http::Response> answer = action(services, exchange);
    return answer ? std::move(*answer) : response_for(answer.error());
  };
}

http::Response response_for(const Problem& problem) {
  http::Response response = http::error_response(problem.status(), problem.message);
  if (problem.line > 0) {
    response.body.insert(response.body.rfind('}'), fmt::format(R"(,"line":{})", problem.line));
  }
  response.is_cut_short = true;
  return response;
}

Answer<streams::StreamHandle> named_stream(const Services& services, const http::Request& request) {
  const std::string_view name = *find(request.parameters, "name");
  if (streams::StreamHandle stream = services.streams.find(request.caller, name)) return stream;
  return reject(404, "there is no stream '{}'", name);
}

Answer<std::optional<PartitionId>> partition_asked(const http::Request& request) {
  WEIR_LET(number, number_of(request, "partition", 0, INT32_MAX));
  return number.transform([](int64_t value) { return PartitionId(static_cast<int32_t>(value)); });
}

Answer<void> check_partition(const streams::Stream& stream, PartitionId partition) {
  if (stream.segment_of(partition) != nullptr) return {};
  return reject(400, "stream '{}' has partitions 0 to {}, and no partition {}", stream.name,
                stream.partition_count() - 1, partition);
}

http::Route listing_route(const Services& services) {
  return {"GET",
          "/v1/streams",
          "Lists the streams, in order of name",
          {{"prefix", "string", "Only those whose names start with this"},
           {"after", "string", "Only those whose names follow this: the last of the page before"},
           {"limit", "integer", "The most to list: 100000, or fewer"}},
          "",
          "Streams",
          answering(services, list_streams)};
}

}  // namespace weir::api
