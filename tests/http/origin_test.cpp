#include "http/origin.hpp"

#include <gtest/gtest.h>

namespace weir::http {
namespace {

bool is_allowed_off_loopback(Fields headers) {
  const std::vector<std::string> names{"weir.example"};
  return !find_foreign_origin({.method = "POST", .headers = std::move(headers)}, names, false);
}

TEST(Origin, OtherMachinesMayUseAnyName) {
  EXPECT_TRUE(is_allowed_off_loopback({{"host", "alias.example:8081"}}));
}

TEST(Origin, APageOnAnotherMachineNeedsAKnownName) {
  EXPECT_TRUE(
      is_allowed_off_loopback({{"host", "weir.example"}, {"origin", "https://weir.example"}}));
  EXPECT_FALSE(
      is_allowed_off_loopback({{"host", "alias.example"}, {"origin", "http://alias.example"}}));
  EXPECT_FALSE(
      is_allowed_off_loopback({{"host", "weir.example"}, {"origin", "http://other.example"}}));
}

}  // namespace
}  // namespace weir::http
