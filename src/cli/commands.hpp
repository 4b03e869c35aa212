#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/runtime.hpp"
#include "load/load.hpp"

/// The client commands. `server_url` is a server's HTTP address.
namespace weir::cli {

enum class InputFormat {
  /// JSON documents if the input starts like one, and otherwise lines; never binary data or CSV.
  automatic,
  lines,
  /// JSON values, of which an array stands for its elements.
  json,
};

struct ProduceOptions {
  std::string stream;
  /// `-` is standard input.
  std::vector<std::string> files = {"-"};
  InputFormat format = InputFormat::automatic;
  std::optional<std::string> key;
  std::optional<std::string> key_field;
  /// Each is `NAME=VALUE`.
  std::vector<std::string> headers;
  std::optional<int32_t> partition;
  std::string compression = "none";
  Duration timeout = std::chrono::seconds(30);
};

[[nodiscard]] Status produce(const std::string& server_url, const ProduceOptions& options);

/// A place in each partition, such as where to start reading.
struct StartPosition {
  enum class Kind { start, end, offset, before_end, time };

  /// Reads `start` or `earliest`, `end` or `latest`, `42`, `-10`, `-1h`, `2026-03-01` or
  /// `2026-03-01T12:00:00Z`.
  [[nodiscard]] static Result<StartPosition> parse(std::string_view text);

  Kind kind = Kind::start;
  /// An offset, a count of records, or milliseconds since 1970.
  int64_t value = 0;
};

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

enum class ResultFormat { table, csv, json };

struct SqlOptions {
  std::optional<std::string> command;
  std::optional<std::string> file;
  ResultFormat format = ResultFormat::table;
};

[[nodiscard]] Status sql(const std::string& server_url, const SqlOptions& options);

/// A target without a broker stands for the server's own.
[[nodiscard]] Status bench_produce(const std::string& server_url, load::Target target,
                                   load::ProduceLoad load);
[[nodiscard]] Status bench_consume(const std::string& server_url, load::Target target,
                                   load::ConsumeLoad load);
[[nodiscard]] Status bench_events(int64_t records, uint64_t seed);

}  // namespace weir::cli
