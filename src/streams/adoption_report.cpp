#include "streams/adoption_report.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "base/log.hpp"
#include "streams/adoption.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

constexpr const char* report_name = "adoption.txt";
constexpr std::string_view report_columns =
    "\nstream\tstream_id\tpartition\tfirst_offset\tend_offset\n";
constexpr size_t streams_per_look_up = 1000;
constexpr size_t max_logged_partitions = 1000;

std::string in_utc(Timestamp time) {
  using std::chrono::milliseconds;
  return fmt::format("{:%FT%T}Z", std::chrono::sys_time<milliseconds>(milliseconds(time.value)));
}

/// Writes a line for each partition to the report, and the first of them to the log.
class PartitionLines {
 public:
  PartitionLines(Streams& streams, File& file, uint64_t position)
      : streams_(streams), file_(file), position_(position) {}

  /// The streams are of one tenant.
  Status write(std::span<const StreamHandle> some) {
    std::vector<PartitionRef> partitions;
    for (const StreamHandle& stream : some) {
      for (int32_t index = 0; index < stream->partition_count(); ++index)
        partitions.push_back({stream.get(), PartitionId(index)});
    }
    auto holdings = streams_.runtime().await<std::vector<Result<Holding>>>(
        [&](auto done) { streams_.offsets({some.front()->tenant}, partitions, std::move(done)); });
    std::string lines;
    for (size_t index = 0; index < partitions.size(); ++index) {
      const auto& [stream, partition] = partitions[index];
      WEIR_LET(held, std::move(holdings[index]));
      lines += fmt::format("{}\t{}\t{}\t{}\t{}\n", stream->name, stream->id, partition, held.first,
                           held.end);
      if (++count_ > max_logged_partitions) continue;
      log::info("recovered a partition",
                {{"stream", stream->name}, {"partition", partition}, {"end_offset", held.end}});
    }
    return file_.write(std::exchange(position_, position_ + lines.size()), lines);
  }

  [[nodiscard]] size_t count() const { return count_; }

 private:
  Streams& streams_;
  File& file_;
  uint64_t position_;
  size_t count_ = 0;
};

std::string cluster_line(uint64_t cluster_id) {
  return fmt::format("cluster\t{:016x}\n", cluster_id);
}

}  // namespace

Status write_adoption_report(Streams& streams) {
  Storage& storage = *streams.state().storage;
  const Timestamp point_time = storage.point_time();
  auto listed = streams.state().catalog->view(std::mem_fn(&catalog::Catalog::all));
  std::erase_if(listed, [](const StreamHandle& stream) {
    return stream->dropped_at || stream->tenant == catalog::system_tenant;
  });
  std::ranges::sort(listed, {}, [](const StreamHandle& stream) {
    return std::tie(stream->tenant, stream->name);
  });
  const std::string complete_until =
      point_time != Timestamp()
          ? in_utc(point_time)
          : "unknown: an earlier Weir wrote this tier 2, and unless it stopped cleanly its shards "
            "reached it at different times";
  const std::string head = fmt::format(
      "{}tier2\t{}\ngeneration\t{}\nadopted_at\t{}\ncomplete_until\t{}\n{}",
      cluster_line(streams.cluster_id()), storage.store().describe(""), generation(streams),
      in_utc(streams.runtime().wall_time()), complete_until, report_columns);

  const std::string path = fmt::format("{}/{}", storage.data().path, report_name);
  size_t partition_count = 0;
  WEIR_TRY(storage.disk().replace_file(path, [&](File& file) -> Status {
    WEIR_TRY(file.write(0, head));
    PartitionLines lines(streams, file, head.size());
    const auto shares_tenant = [](const StreamHandle& one, const StreamHandle& next) {
      return one->tenant == next->tenant;
    };
    for (const auto of_tenant : listed | std::views::chunk_by(shares_tenant)) {
      for (const auto some : of_tenant | std::views::chunk(streams_per_look_up))
        WEIR_TRY(lines.write(some));
    }
    partition_count = lines.count();
    return {};
  }));
  log::warning("adopted tier 2; what was acknowledged after complete_until may be lost",
               {{"complete_until", complete_until},
                {"streams", listed.size()},
                {"partitions", partition_count},
                {"report", path}});
  return {};
}

Result<std::map<PartitionKey, RecoveredPartition>> read_adoption_report(Disk& disk,
                                                                        const std::string& path,
                                                                        uint64_t cluster_id) {
  WEIR_LET(text, disk.read_file(path));
  const auto unusable = [&] {
    return fail(ErrorCode::invalid_argument,
                "{} is not the {} of a server that adopted this data directory's tier 2", path,
                report_name);
  };
  const size_t columns = text.find(report_columns);
  if (!text.starts_with(cluster_line(cluster_id)) || columns == std::string::npos)
    return unusable();
  std::istringstream lines(text.substr(columns + report_columns.size()));
  std::map<PartitionKey, RecoveredPartition> partitions;
  for (RecoveredPartition one; lines >> one.stream;) {
    PartitionKey key;
    Offset first;
    if (!(lines >> key.stream.value >> key.partition.value >> first.value >> one.end.value))
      return unusable();
    partitions[key] = one;
  }
  return partitions;
}

}  // namespace weir::streams
