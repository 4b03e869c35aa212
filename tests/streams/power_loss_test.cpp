#include <gmock/gmock.h>

#include <iostream>

#include "sim/fault_run.hpp"
#include "sim/seeds.hpp"

namespace weir::sim {
namespace {

TEST(PowerLoss, NothingAcknowledgedIsLost) {
  const auto [first, count] = seeds(10'000);
  FaultReport total;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const FaultReport report = run_with_faults(seed);
    ASSERT_THAT(report.violations, testing::IsEmpty()) << "seed " << seed;
    total.power_losses += report.power_losses;
    total.faults_during_recovery += report.faults_during_recovery;
    total.torn_tails += report.torn_tails;
    total.acknowledged_records += report.acknowledged_records;
    total.refused_records += report.refused_records;
    total.resent_batches += report.resent_batches;
  }
  std::cout << count << " seeds: " << total.power_losses << " power losses, "
            << total.faults_during_recovery << " faults during recovery, " << total.torn_tails
            << " torn tails, " << total.acknowledged_records << " records acknowledged, "
            << total.refused_records << " refused, " << total.resent_batches << " batches resent\n";
  EXPECT_GE(total.power_losses, count);
  EXPECT_GE(total.torn_tails, count / 50);
  EXPECT_GE(total.acknowledged_records, count * 20);
}

TEST(PowerLoss, ADiskThatIgnoresSyncsIsCaught) {
  int caught = 0;
  for (uint64_t seed = 1; seed <= 50; ++seed)
    caught += !run_with_faults(seed, true).violations.empty();
  EXPECT_GE(caught, 40);
}

TEST(PowerLoss, ASeedReplaysExactly) {
  const FaultReport first = run_with_faults(7);
  const FaultReport again = run_with_faults(7);
  EXPECT_EQ(first.acknowledged_records, again.acknowledged_records);
  EXPECT_EQ(first.resent_batches, again.resent_batches);
  EXPECT_EQ(first.power_losses, again.power_losses);
}

}  // namespace
}  // namespace weir::sim
