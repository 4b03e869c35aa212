#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/start_position.hpp"
#include "base/runtime.hpp"
#include "files/options.hpp"
#include "load/load.hpp"

/// The client commands. `server_url` is a server's HTTP address.
namespace weir::cli {

struct ProduceOptions {
  std::string stream;
  /// `-` is standard input.
  std::vector<std::string> files = {"-"};
  files::Options reading;
  /// For a stream that a table creates.
  std::optional<std::string> stream_format;
  std::optional<int32_t> partition_count;
  std::optional<std::string> key_text;
  std::optional<std::string> key_field;
  std::optional<std::string> timestamp_field;
  /// The decimal places of a second that a number in that field counts in, if not left to its size.
  std::optional<int> timestamp_places;
  /// Each is `NAME=VALUE`.
  std::vector<std::string> headers;
  std::optional<int32_t> partition;
  std::string compression = "none";
  Duration timeout = std::chrono::seconds(30);
};

[[nodiscard]] Status produce(const std::string& server_url, const ProduceOptions& options);

using api::StartPosition;

struct ConsumeOptions {
  std::string stream;
  StartPosition from;
  /// Where to stop, itself left out.
  std::optional<StartPosition> to;
  bool follow = false;
  int64_t max_records = INT64_MAX;
  std::optional<int32_t> partition;
  std::optional<std::string> group;
  /// Also the records of open and aborted transactions.
  bool uncommitted = false;
  bool json = false;
  /// Prints keys and values as they are stored, without decoding them by their schemas.
  bool raw = false;
};

[[nodiscard]] Status consume(const std::string& server_url, const ConsumeOptions& options);

/// Needs no server.
[[nodiscard]] Status salvage(const std::string& data_directory, const std::string& report_path);

enum class ResultFormat { table, csv, json };

struct SqlOptions {
  std::optional<std::string> command;
  std::optional<std::string> file;
  ResultFormat format = ResultFormat::table;
  /// Leaves text in CSV as it is even if a spreadsheet would run it as a formula.
  bool is_verbatim = false;
  bool is_expanded = false;
  bool is_timed = false;
};

[[nodiscard]] Status sql(const std::string& server_url, const SqlOptions& options);

/// A target without a broker stands for the server's own.
[[nodiscard]] Status bench_produce(const std::string& server_url, load::Target target,
                                   load::ProduceLoad load);
[[nodiscard]] Status bench_consume(const std::string& server_url, load::Target target,
                                   load::ConsumeLoad load);
[[nodiscard]] Status bench_events(int64_t records, uint64_t seed);

}  // namespace weir::cli
