// An input is all that a client sends on one connection, to a server in this process. If its first
// byte is not zero, it has no start-up packet and no lengths: each message is a type and a body,
// and ends at `separator`.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <thread>
#include <tuple>

#include "base/log.hpp"
#include "fuzz/harness.hpp"
#include "groups/service.hpp"
#include "ingest/committer.hpp"
#include "pgwire/conversation.hpp"
#include "pgwire/startup.hpp"
#include "registry/service.hpp"
#include "streams/streams.hpp"
#include "txn/service.hpp"

namespace weir::fuzz {
namespace {

using namespace std::string_literals;

constexpr ByteView separator = "\xFE\xFD";
/// Less than a socket's buffer, so that it can all be sent first.
constexpr size_t max_input_bytes = 16 * kib;

std::string make_data_directory() {
  std::string path = "weir-data-XXXXXX";
  WEIR_ASSERT(::mkdtemp(path.data()) != nullptr);
  return path;
}

struct Server {
  MemoryBudget memory{512 * mib};
  std::unique_ptr<streams::Streams> streams =
      streams::Streams::open(system_runtime(), system_disk(), memory,
                             {.data_directory = make_data_directory(),
                              .journal_file_bytes = mib,
                              .disk_reserve_bytes = mib})
          .value();
  std::unique_ptr<registry::Service> registry = registry::Service::open(*streams).value();
  std::unique_ptr<groups::Service> groups = groups::Service::open(*streams).value();
  std::unique_ptr<txn::Service> transactions = txn::Service::open(*streams, *groups).value();
  ingest::Committer committer{*streams, *transactions};
  sql::Engine engine{{*streams, *registry, committer,
                      [](const Caller&) { return std::vector<sql::ListedGroup>(); }}};
};

Bytes with_length(ByteView body) {
  Bytes length(sizeof(uint32_t), '\0');
  store_big_endian(length.data(), static_cast<uint32_t>(length.size() + body.size()));
  return length.append(body);
}

Bytes frame_messages(ByteView messages) {
  Bytes sent = with_length("\0\3\0\0user\0weir\0options\0-c statement_timeout=1s\0\0"s);
  for (const ByteView message : absl::StrSplit(messages, separator, absl::SkipEmpty())) {
    sent.append(1, message.front()).append(with_length(message.substr(1)));
  }
  return sent;
}

void converse(sql::Engine& engine, ByteView sent) {
  int ends[2];
  WEIR_ASSERT(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  WEIR_ASSERT(::write(ends[0], sent.data(), sent.size()) == std::ssize(sent));
  ::shutdown(ends[0], SHUT_WR);
  const std::jthread client([descriptor = ends[0]] {
    char ignored[4 * kib];
    while (::read(descriptor, ignored, sizeof ignored) > 0) {
    }
    ::close(descriptor);
  });
  pgwire::Channel channel(ends[1], engine);
  const auto startup = pgwire::read_startup(channel);
  if (const auto* settings = startup ? std::get_if<sql::Settings>(&*startup) : nullptr) {
    if (const auto session = sql::Session::open(engine, Caller{}, *settings)) {
      std::ignore = pgwire::Conversation(channel, **session).run();
    }
  }
  ::close(ends[1]);
}

sql::Engine& shared_engine() {
  // It is never destroyed, since its threads run until the process ends.
  static Server* const server = [] {
    log::set_level(log::Level::off);
    auto* started = new Server;
    converse(started->engine, frame_messages("QCREATE STREAM s (a INT, b TEXT)\0"s));
    return started;
  }();
  return server->engine;
}

}  // namespace

std::vector<Bytes> make_seeds() {
  const std::vector<Bytes> conversations[] = {
      {"QBEGIN; SET application_name = 'a'; ROLLBACK\0"s, "X"},
      {"Pp\0SELECT $1, $2\0\0\2\0\0\0\x17\0\0\x06\xA4"s, "DSp\0"s,
       "Bq\0p\0\0\2\0\1\0\0\0\2\0\0\0\4\0\0\0\7\0\0\0\0031.5\0\1\0\1"s, "DPq\0"s, "Eq\0\0\0\0\1"s,
       "H", "CPq\0"s, "CSp\0"s, "S"},
      {"P\0\0\0\0"s, "B\0\0\0\0\0\0\0\0"s, "E\0\0\0\0\0"s, "S", "F"},
      {"QBEGIN\0"s, "QCOPY s FROM STDIN (FORMAT csv)\0"s, "d1,a\n2,", "db\n", "c"},
      {"QCOPY s FROM STDIN\0"s, "d1\ta\n", "fno\0"s, "QCOPY (SELECT 1) TO STDOUT\0"s},
      {"QBEGIN\0"s, "P\0INSERT INTO s VALUES ($1, 'a')\0\0\0"s, "B\0\0\0\0\0\1\0\0\0\0011\0\0"s,
       "E\0\0\0\0\0"s, "S"},
  };
  std::vector<Bytes> seeds = {
      with_length("\x04\xD2\x16\x2F") + with_length("\x04\xD2\x16\x2E"
                                                    "12345678"),
      with_length("\0\3\0\2user\0weir\0database\0weir\0_pq_.a\0b\0options\0--TimeZone=UTC\0\0"s)};
  for (const std::vector<Bytes>& messages : conversations) {
    seeds.push_back(absl::StrJoin(messages, separator));
    seeds.push_back(frame_messages(seeds.back()));
  }
  return seeds;
}

void try_input(ByteView input) {
  if (input.empty() || input.size() > max_input_bytes) return;
  converse(shared_engine(), input.front() == '\0' ? Bytes(input) : frame_messages(input));
}

}  // namespace weir::fuzz
