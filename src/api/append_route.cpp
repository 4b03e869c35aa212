#include <absl/strings/str_join.h>

#include <algorithm>

#include "api/data_routes.hpp"
#include "api/documents.hpp"
#include "api/stream_lookup.hpp"
#include "ingest/committer.hpp"
#include "ingest/row_encoder.hpp"
#include "streams/topic_names.hpp"
#include "workflows/observation.hpp"

namespace weir::api {
namespace {

/// Documents go to the encoder in groups of at most this many, and about this size.
constexpr size_t group_count = 2'048;
constexpr size_t group_bytes = 256 * kib;

struct AppendOptions {
  std::optional<std::string_view> key_field;
  std::optional<PartitionId> partition;
  std::optional<Offset> expected;
  bool waits = false;
};

Answer<AppendOptions> append_options(const http::Request& request) {
  WEIR_LET(partition, partition_asked(request));
  WEIR_LET(waits, flag_of(request, "wait"));
  AppendOptions options{
      .key_field = find(request.query, "key"), .partition = partition, .waits = waits};
  if (std::optional<std::string_view> tag = find(request.headers, "if-match")) {
    if (tag->starts_with('"') && tag->ends_with('"')) tag = tag->substr(1, tag->size() - 2);
    const std::optional<int64_t> offset = parse_number(*tag, 0, INT64_MAX);
    if (!offset) {
      return reject(400,
                    R"(If-Match must be the offset that the first record is to get, like "0")");
    }
    options.expected.emplace(*offset);
  }
  return options;
}

/// A request's records on their way to one stream.
class Appender {
 public:
  Appender(const Services& services, const http::Request& request, const AppendOptions& options)
      : services_(services), request_(request), options_(options) {}

  [[nodiscard]] ingest::Staging& staging() { return staging_; }

  /// Checks and encodes them all. With `keeps` they are staged too.
  Answer<void> encode(const streams::StreamHandle& stream, bool keeps) {
    WEIR_LET(layout, typing::layout_of(services_.streams, services_.registry, *stream));
    WEIR_TRY(check_options(*stream, layout));
    ingest::RowEncoder encoder(services_.streams, stream, layout, system_runtime().wall_time());
    DocumentSplitter splitter(request_.body);
    for (size_t count = 0;; count += documents_.size()) {
      // A bad record is named before bad punctuation that follows it, which it may have caused.
      const Answer<void> gathered = gather(splitter);
      const size_t keyed = assign_keys();
      if (auto written =
              encoder.write(std::span(documents_).first(std::min(keyed + 1, documents_.size())));
          !written) {
        auto& [cause, row, message] = written.error();
        const unsigned status = cause == ingest::Refusal::Cause::too_large ? 413 : 400;
        return std::unexpected(
            splitter.blame(documents_[row].text, count + row, {status, std::move(message)}));
      }
      if (keyed < documents_.size()) {
        const std::string reason =
            fmt::format("the key's field '{}' is missing or null", *options_.key_field);
        return std::unexpected(
            splitter.blame(documents_[keyed].text, count + keyed, {400, reason}));
      }
      WEIR_TRY(Answer<void>(gathered));
      std::vector<ingest::Encoded> batches = encoder.take(documents_.empty());
      if (keeps) WEIR_TRY(staging_.add(stream, std::move(batches)));
      if (documents_.empty()) return {};
    }
  }

 private:
  Answer<void> check_options(const streams::Stream& stream, const typing::Layout& layout) {
    if (options_.partition) WEIR_TRY(check_partition(stream, *options_.partition));
    if (options_.expected && !options_.partition && stream.partition_count() > 1) {
      return reject(400,
                    "stream '{}' has {} partitions, so If-Match needs ?partition=", stream.name,
                    stream.partition_count());
    }
    if (!options_.key_field) return {};
    if (stream.declaration && !stream.declaration->key_columns.empty()) {
      if (stream.declaration->key_columns == std::vector{std::string(*options_.key_field)})
        return {};
      return reject(400, "stream '{}' declares another key; leave out ?key=", stream.name);
    }
    if (layout.key.definition != nullptr) {
      return reject(
          400, "stream '{}' has a schema for its keys, whose fields make the key; leave out ?key=",
          stream.name);
    }
    key_finder_.emplace(*options_.key_field, services_.streams.options().limits.max_nesting);
    return {};
  }

  Answer<void> gather(DocumentSplitter& splitter) {
    documents_.clear();
    for (size_t bytes = 0; documents_.size() < group_count && bytes < group_bytes;) {
      WEIR_LET(text, splitter.next());
      if (!text) break;
      documents_.push_back({.text = *text, .partition = options_.partition});
      bytes += text->size();
    }
    return {};
  }

  /// Stops at the first document that has no key, and returns how many have one.
  size_t assign_keys() {
    if (!key_finder_) return documents_.size();
    keys_.resize(documents_.size());
    for (size_t index = 0; index < documents_.size(); ++index) {
      const std::optional<ByteView> key = key_finder_->find(documents_[index].text);
      if (!key) return index;
      documents_[index].key = keys_[index].assign(*key);
    }
    return documents_.size();
  }

  const Services& services_;
  const http::Request& request_;
  const AppendOptions& options_;
  ingest::Staging staging_{services_.streams};
  std::optional<MemberFinder> key_finder_;
  std::vector<ingest::Document> documents_;
  std::vector<Bytes> keys_;
};

/// A request that would be refused makes no stream, so it is tried on a stand-in first.
Answer<streams::StreamHandle> find_or_create(const Services& services, const http::Request& request,
                                             const AppendOptions& options) {
  Answer<streams::StreamHandle> found = named_stream(services, request);
  const std::string name(*find(request.parameters, "name"));
  if (found || !services.creates_on_first_use || name == streams::offsets_topic_name) return found;
  streams::Streams& streams = services.streams;
  const int32_t partition_count = streams.options().default_partitions;
  Status allowed = streams.check_create(request.caller, name, partition_count);
  if (allowed) {
    const streams::Stream stand_in{.tenant = request.caller.tenant,
                                   .name = name,
                                   .segments = {{.partition_count = partition_count}}};
    WEIR_TRY(Appender(services, request, options)
                 .encode(std::make_shared<streams::Stream>(stand_in), false));
    if (options.expected > Offset(0))
      return reject(412, "there is no stream '{}', so its next offset is 0", name);
    allowed = system_runtime()
                  .await<Result<streams::StreamHandle>>([&](auto done) {
                    streams.create(request.caller, name, partition_count, {}, std::move(done));
                  })
                  .transform([](const auto&) {});
  }
  // Looking again also finds a stream that another client created first.
  found = named_stream(services, request);
  if (!found) WEIR_TRY(allowed);
  return found;
}

/// The members that `?wait=true` adds to the answer, each after a comma.
std::string report_members(const workflows::Observation::Report& report) {
  std::vector<std::string> triggers;
  triggers.reserve(report.triggers.size());
  for (const workflows::Activity& activity : report.triggers) {
    std::vector<std::string> errors;
    errors.reserve(activity.errors.size());
    for (const auto& [id, partition, offset, sqlstate, message] : activity.errors) {
      errors.push_back(
          fmt::format(R"({{"id":{},"partition":{},"offset":{},"sqlstate":{},"message":{}}})",
                      id ? std::to_string(*id) : "null", partition, offset, http::quoted(sqlstate),
                      http::quoted(message)));
    }
    triggers.push_back(fmt::format(R"({{"name":{},"fired":{},"paused":{},"errors":[{}]}})",
                                   http::quoted(activity.trigger), activity.fired,
                                   activity.is_paused, absl::StrJoin(errors, ",")));
  }
  return fmt::format(R"(,"triggers":[{}]{})", absl::StrJoin(triggers, ","),
                     report.is_complete ? "" : R"(,"pending":true)");
}

Answer<http::Response> append_records(const Services& services, http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  WEIR_LET(options, append_options(request));
  WEIR_LET(first, DocumentSplitter(request.body).next());
  if (!first && options.expected) return reject(400, "If-Match needs a record or more");
  WEIR_LET(stream, find_or_create(services, request, options));
  Appender appender(services, request, options);
  WEIR_TRY(appender.encode(stream, true));
  std::optional<workflows::Observation> observation;
  if (options.waits) observation.emplace(services.workflows, *stream);
  WEIR_LET(written, services.committer.commit(
                        request.caller, appender.staging(), [&] { return exchange.is_abandoned(); },
                        options.expected));
  uint64_t count = 0;
  std::string places;
  for (const ingest::Written& one : written) {
    places += fmt::format(R"({}{{"partition":{},"first_offset":{},"last_offset":{},"count":{}}})",
                          count > 0 ? "," : "", one.partition, one.first, one.last, one.count);
    count += one.count;
  }
  const std::string triggers =
      observation
          ? report_members(observation->finish(written, [&] { return exchange.is_abandoned(); }))
          : "";
  http::Response response{.body = fmt::format(R"({{"count":{},"partitions":[{}]{}}})"
                                              "\n",
                                              count, places, triggers)};
  if (options.expected)
    response.headers.emplace_back("ETag", fmt::format(R"("{}")", written.at(0).last + 1));
  return response;
}

}  // namespace

http::Route append_route(const Services& services) {
  return {"POST",
          "/v1/streams/{name}/records",
          "Appends all of some records, or none",
          {{"key", "string", "The field whose value is each record's key"},
           {"partition", "integer", "The partition for all the records"},
           {"wait", "boolean", "Also gives what the triggers did"},
           {"If-Match", "string",
            "The offset that the first record must get, or else the status is 412", true}},
          "Documents",
          "Appended",
          answering(services, append_records)};
}

}  // namespace weir::api
