#include <fmt/format.h>

#include <csignal>

#include "cli/commands.hpp"
#include "cli/discovery.hpp"
#include "cli/output.hpp"
#include "server/machine.hpp"

namespace weir::cli {
namespace {

constexpr std::chrono::seconds default_duration(5);

Status prepare(const std::string& server_url, load::Target& target) {
  std::signal(SIGPIPE, SIG_IGN);
  server::raise_open_file_limit();
  if (!target.broker.host.empty()) return {};
  WEIR_LET(server, discover(server_url));
  target.broker = server.kafka;
  return {};
}

Status print(const load::Measurement& measured) {
  const double seconds = std::chrono::duration<double>(measured.elapsed).count();
  Output output;
  output.write(fmt::format(
      R"({{"records":{},"bytes":{},"requests":{},"seconds":{:.6f},"records_per_second":{:.0f},)"
      R"("bytes_per_second":{:.0f},"end_offsets":{})",
      measured.records, measured.bytes, measured.requests, seconds,
      static_cast<double>(measured.records) / seconds,
      static_cast<double>(measured.bytes) / seconds, measured.end_offsets));
  if (const auto& latency = measured.latency) {
    const auto in_ms = [](Duration time) {
      return std::chrono::duration<double, std::milli>(time).count();
    };
    output.write(
        fmt::format(R"(,"latency_ms":{{"p50":{:.3f},"p99":{:.3f},"p999":{:.3f},"max":{:.3f}}})",
                    in_ms(latency->median), in_ms(latency->p99), in_ms(latency->p999),
                    in_ms(latency->longest)));
  }
  output.write("}\n");
  return output.flush();
}

}  // namespace

Status bench_produce(const std::string& server_url, load::Target target, load::ProduceLoad load) {
  if (load.duration == Duration::max() && load.max_records == INT64_MAX) {
    load.duration = default_duration;
  }
  WEIR_TRY(prepare(server_url, target));
  return load::produce(target, load).and_then(print);
}

Status bench_consume(const std::string& server_url, load::Target target, load::ConsumeLoad load) {
  if (load.at_tail && !load.duration) load.duration = default_duration;
  WEIR_TRY(prepare(server_url, target));
  return load::consume(target, load).and_then(print);
}

Status bench_events(int64_t records, uint64_t seed) {
  load::Workload workload({.shape = load::Shape::events, .seed = seed});
  Output output;
  for (int64_t written = 0; written < records && !output.is_closed(); ++written) {
    output.write(workload.next());
    output.write("\n");
    if (output.is_full()) WEIR_TRY(output.flush());
  }
  return output.flush();
}

}  // namespace weir::cli
