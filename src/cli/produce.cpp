#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "catalog/catalog.hpp"
#include "cli/interrupt.hpp"
#include "cli/json.hpp"
#include "cli/kafka_client.hpp"
#include "cli/loads.hpp"
#include "cli/output.hpp"
#include "cli/records.hpp"
#include "files/format.hpp"
#include "files/heading.hpp"

namespace weir::cli {
namespace {

using files::Format;

/// Whether a pipe that starts so has records that can be stored before it ends.
bool has_separate_records(ByteView start, const files::Options& options) {
  if (options.format == Format::lines) return true;
  const Format format = files::find_format("", start, options);
  // Without a header, a table that has clock times cannot be told from a log.
  const bool could_be_log = options.format == Format::automatic && format == Format::csv &&
                            !options.lacks_header &&
                            start.substr(0, start.find('\n')).contains(':') &&
                            !files::find_heading(start, options).has_header;
  if (files::is_table(format) && !could_be_log) return false;
  start = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start, "\xef\xbb\xbf"));
  const size_t first_end = start.find_first_of("\r\n");
  if (first_end == ByteView::npos) return start.starts_with('{');
  const ByteView first_line = start.substr(0, first_end);
  const bool is_alone = absl::StripTrailingAsciiWhitespace(start).size() <= first_end;
  const bool could_be_header = !first_line.contains(':') && !is_json(first_line) &&
                               first_line.find_first_of(",;\t|") != ByteView::npos;
  if (is_alone && could_be_header) return false;
  const bool opens_array = start.starts_with('[') && !is_json(first_line);
  const ByteView inside = absl::StripLeadingAsciiWhitespace(start.substr(1));
  return !opens_array || !(inside.empty() || inside.starts_with('{'));
}

Result<std::vector<files::Source>> open_sources(const ProduceOptions& options) {
  constexpr size_t signature_bytes = 16;
  std::vector<files::Source> sources;
  for (const std::string& path : options.files) {
    WEIR_LET(source, files::Source::open(path, options.reading.encoding, [&](ByteView start) {
               return has_separate_records(start, options.reading);
             }));
    const Format format = files::find_format(source.name, source.bytes, options.reading);
    // Some programs pad the cells of a table with zero bytes.
    const auto binary = files::describe_binary(
        source.bytes.substr(0, files::is_table(format) ? signature_bytes : ByteView::npos));
    if (binary && format != Format::lines && format != Format::parquet) {
      return fail(ErrorCode::invalid_argument, "{} is {}", source.name, *binary);
    }
    sources.push_back(std::move(source));
  }
  return sources;
}

bool has_table_flags(const ProduceOptions& options) {
  const files::Options& reading = options.reading;
  return options.stream_format || options.partition_count || reading.delimiter ||
         reading.skipped_lines || reading.footer_lines > 0 || reading.lacks_header ||
         reading.decimal_mark || reading.date_order || !reading.nulls.empty() ||
         !reading.types.empty() || !reading.ignored_columns.empty();
}

/// Whether the sources are tables. An empty one goes with either kind.
Result<bool> are_tables(const Load& load) {
  const files::Source* table = nullptr;
  const files::Source* other = nullptr;
  for (const files::Source& source : load.sources) {
    if (source.bytes.empty()) continue;
    const Format format = files::find_format(source.name, source.bytes, load.options.reading);
    (files::is_table(format) && !source.is_streaming() ? table : other) = &source;
  }
  if (table != nullptr && other != nullptr) {
    return fail(ErrorCode::invalid_argument,
                "{} is a table and {} is not; load them one by one, or pass --format", table->name,
                other->name);
  }
  if (other != nullptr && has_table_flags(load.options)) {
    return fail(ErrorCode::invalid_argument,
                "{} is not a table, so the flags for tables do not apply; if it is one, pass "
                "--format csv",
                other->name);
  }
  return table != nullptr;
}

/// Finds mistakes before anything is stored, so that a second try doubles no record.
Status check_records(const Load& load) {
  ProgressBar bar("checking");
  for (const files::Source& source : load.sources) {
    if (source.is_streaming()) continue;
    const bool must_be_json = files::is_named_as_json(source.name);
    const auto check = [&](const Input&, const InputRecord& record, const Stamp&) -> Status {
      if (!must_be_json || !record.is_doubtful) return {};
      return fail(
          ErrorCode::invalid_argument,
          "{} line {} is not JSON; mend it, or pass --format lines to store each line as it is",
          source.name, record.line);
    };
    WEIR_TRY(for_each_record({&source, 1}, load.options, load.server.max_batch_bytes,
                             {.visit = check, .bar = &bar}));
  }
  return {};
}

Status create_on_first_use(const Load& load) {
  WEIR_LET(client, KafkaClient::open(RD_KAFKA_PRODUCER, load.server, load.options.stream, {}, {}));
  WEIR_TRY(client.partitions(load.options.partition));
  return {};
}

enum class Route { kafka, copy, tables };

/// Also does all that can fail before a record is sent.
Result<Route> choose_route(const Load& load, SqlConnection& connection) {
  WEIR_LET(has_tables, are_tables(load));
  if (has_tables) return Route::tables;
  WEIR_LET(facts, find_stream(connection, load.options.stream));
  const bool has_schema = facts && !facts->format.empty();
  if (has_schema && load.options.reading.format != Format::lines) return Route::copy;
  WEIR_TRY(check_records(load));
  // librdkafka takes the first instant of 1970 for the present.
  if (!load.options.timestamp_field) return Route::kafka;
  if (!facts) WEIR_TRY(create_on_first_use(load));
  return Route::copy;
}

}  // namespace

Result<std::optional<StreamFacts>> find_stream(SqlConnection& connection,
                                               const std::string& stream) {
  WEIR_LET(rows,
           connection.query(
               "SELECT format, partitions FROM weir_streams WHERE name = $1 AND state = 'live'",
               {stream}));
  if (PQntuples(rows.get()) == 0) return std::nullopt;
  return StreamFacts{PQgetvalue(rows.get(), 0, 0), std::stoi(PQgetvalue(rows.get(), 0, 1))};
}

Status nothing_stored(const Error& cause) {
  if (cause.code == ErrorCode::outcome_unknown) return std::unexpected(cause);
  return fail(cause.code, "{}; nothing was stored", cause.message);
}

Status produce(const std::string& server_url, const ProduceOptions& options) {
  WEIR_LET(server, discover(server_url));
  WEIR_TRY(catalog::check_stream_name(options.stream));
  for (const std::string& header : options.headers) {
    if (header.contains('=')) continue;
    return fail(ErrorCode::invalid_argument, "write --header {0} as --header {0}=VALUE", header);
  }
  const Result<std::vector<files::Source>> sources = open_sources(options);
  if (!sources) return nothing_stored(sources.error());
  const Load load{server, options, *sources};
  WEIR_LET(connection, SqlConnection::open(server.sql, "weir produce"));
  catch_interrupts({SIGINT, SIGTERM});
  const Result<Route> route = choose_route(load, connection);
  if (!route) return nothing_stored(route.error());
  if (route == Route::kafka) {
    connection = SqlConnection();
    return load_through_kafka(load);
  }
  if (!std::ranges::all_of(options.headers, is_utf8)) {
    return fail(ErrorCode::invalid_argument,
                "a --header must be UTF-8 text here; nothing was stored");
  }
  if (options.compression != "none") {
    print_message("--compression has no effect, as the server makes these records' batches");
  }
  return route == Route::copy ? load_through_copy(load, connection) : load_tables(load, connection);
}

}  // namespace weir::cli
