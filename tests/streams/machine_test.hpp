#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "sim/machine.hpp"

#define ASSERT_OK(expression)                                    \
  do {                                                           \
    const auto& checked = (expression);                          \
    ASSERT_TRUE(checked.has_value()) << checked.error().message; \
  } while (false)

namespace weir::sim {

MATCHER_P2(FailsWith, code, text, "") {
  if (arg.has_value()) return false;
  *result_listener << arg.error().message;
  return arg.error().code == code && arg.error().message.contains(text);
}

/// A running machine with a one-partition stream called "s".
class MachineTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(machine.start());
    ASSERT_OK(machine.create("s"));
  }

  /// Appends `count` batches of one record each, and adds them to `written`.
  void write(int count, size_t value_bytes = 100) {
    for (int index = 0; index < count; ++index) {
      std::string value = std::to_string(written.size());
      value.resize(value_bytes, '.');
      const Timestamp timestamp(static_cast<int64_t>(machine.random.below(100'000)));
      const auto offset = machine.append("s", 0, batch_of({value}, timestamp));
      ASSERT_OK(offset);
      written.push_back({*offset, timestamp, value});
    }
  }

  void restart() {
    ASSERT_OK(machine.stop());
    ASSERT_OK(machine.start());
  }

  void idle() { machine.runtime.run_for(std::chrono::seconds(5)); }

  void expect_all_written() {
    const auto events = machine.read("s", 0);
    ASSERT_OK(events);
    EXPECT_TRUE(*events == written) << events->size() << " read, " << written.size() << " written";
  }

  Machine machine;
  std::vector<Event> written;
};

}  // namespace weir::sim
