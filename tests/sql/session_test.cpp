#include "sql/session.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <future>

#include "groups/service.hpp"
#include "ingest/committer.hpp"
#include "record/builder.hpp"
#include "registry/service.hpp"
#include "streams/streams.hpp"
#include "txn/service.hpp"

namespace weir::sql {
namespace {

using testing::ElementsAre;

template <typename Value>
Value wait_for(auto start) {
  auto promise = std::make_shared<std::promise<Value>>();
  start([promise](Value value) { promise->set_value(std::move(value)); });
  return promise->get_future().get();
}

/// A session over real storage, so that the sanitizers see the whole path of a query.
class SessionTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(folder_.data()), nullptr);
    streams_ =
        streams::Streams::open(
            system_runtime(), system_disk(), memory_,
            {.data_directory = folder_, .journal_file_bytes = mib, .disk_reserve_bytes = mib})
            .value();
    registry_ = registry::Service::open(*streams_).value();
    groups_ = groups::Service::open(*streams_).value();
    transactions_ = txn::Service::open(*streams_, *groups_).value();
    committer_ = std::make_unique<ingest::Committer>(*streams_, *transactions_);
    const auto list_groups = [this](const Caller&) {
      return std::vector<ListedGroup>{
          {"idle", "classic", "Empty"},
          {"busy", "consumer", "Stable", 1, {{stream_, PartitionId(0), Offset(1), {}, {"\xff"}}}}};
    };
    engine_ = std::make_unique<Engine>(Services{*streams_, *registry_, *committer_, list_groups});
    session_ = Session::open(*engine_, Caller{}, Settings()).value();
    stream_ = wait_for<Result<streams::StreamHandle>>([&](auto done) {
                streams_->create(Caller{}, "events", 1, {}, done);
              }).value();
  }

  void TearDown() override {
    session_.reset();
    engine_->stop();
    transactions_->stop();
    groups_->stop();
    registry_->stop();
    EXPECT_TRUE(streams_->close());
    std::filesystem::remove_all(folder_);
  }

  void send(const std::vector<std::string>& values) {
    record::BatchBuilder builder;
    for (const std::string& value : values) builder.add(Timestamp(0), std::nullopt, value);
    const Bytes batch = builder.finish();
    const auto results = wait_for<std::vector<Result<streams::Appended>>>([&](auto done) {
      streams_->append(Caller{}, {{{stream_.get(), PartitionId(0)}, batch}}, done);
    });
    ASSERT_TRUE(results[0]);
  }

  /// The query must give one column of text.
  Outcome<std::vector<std::string>> run(std::string_view query,
                                        const std::vector<Argument>& arguments = {}) {
    WEIR_LET(statement, session_->prepare("", query, {}));
    WEIR_LET(cursor, session_->start(statement, arguments));
    std::vector<std::string> texts;
    while (true) {
      WEIR_LET(rows, cursor->fetch());
      if (rows == nullptr) return texts;
      for (size_t row = 0; row < rows->count; ++row) {
        const ColumnValues& column = rows->columns[0];
        texts.emplace_back(column.is_null(row) ? "NULL" : column.at<std::string_view>(row));
      }
    }
  }

 private:
  std::string folder_ = testing::TempDir() + "weir-XXXXXX";
  MemoryBudget memory_{256 * mib};
  std::unique_ptr<streams::Streams> streams_;
  streams::StreamHandle stream_;
  std::unique_ptr<registry::Service> registry_;
  std::unique_ptr<groups::Service> groups_;
  std::unique_ptr<txn::Service> transactions_;
  std::unique_ptr<ingest::Committer> committer_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Session> session_;
};

TEST_F(SessionTest, QueriesAStreamAsItWidens) {
  send({R"({"n":1,"o":{"s":"a"},"none":null})", "{", R"({"n":4,"o":{"s":"b"}})"});
  EXPECT_THAT(run("SELECT avg(n)::text FROM events").value(), ElementsAre("2.5000000000000000"));
  EXPECT_THAT(
      run("SELECT (n / $1)::text FROM events WHERE none IS NULL AND o->>'s' = 'b'", {Literal{"3"}})
          .value(),
      ElementsAre("1"));
  send({R"({"n":0.5,"tags":["x","y"]})"});
  EXPECT_THAT(run("SELECT sum(n::numeric)::numeric(3, 1)::text FROM events").value(),
              ElementsAre("5.5"));
  EXPECT_THAT(run("SELECT unnest(tags) FROM events WHERE _offset >= 3").value(),
              ElementsAre("x", "y"));
  EXPECT_THAT(run("SHOW TABLES").value(), ElementsAre("events"));
}

TEST_F(SessionTest, ListsStreamsAndGroups) {
  send({"a", "b", "c"});
  EXPECT_THAT(run("SELECT name || offsets FROM weir_streams").value(), ElementsAre("events3"));
  EXPECT_THAT(run("SELECT concat_ws(' ', group_id, lag, members[1]) FROM weir_groups").value(),
              ElementsAre("idle", R"(busy 2 \xFF)"));
}

TEST_F(SessionTest, GoesOnAfterFailures) {
  send({R"({"n":0})"});
  EXPECT_EQ(run("SELECT (1 / n)::text FROM events").error().condition, Condition::division_by_zero);
  EXPECT_EQ(run("FROM read_text('absent')").error().condition, Condition::insufficient_privilege);
  EXPECT_EQ(run("SELECT repeat('x', 1000000) || range FROM range(2000)").error().condition,
            Condition::out_of_memory);
  EXPECT_THAT(run("SELECT _value ->> 'n' FROM events").value(), ElementsAre("0"));
}

}  // namespace
}  // namespace weir::sql
