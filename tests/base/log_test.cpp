#include "base/log.hpp"

#include <gmock/gmock.h>

namespace weir {
namespace {

TEST(Log, UsersTextCannotForgeALineOrAKey) {
  testing::internal::CaptureStderr();
  log::info("an event", {{"name", "a\nlevel=error \"b\""}, {"offset", Offset(3)}});
  log::debug("hidden by default");
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::EndsWith(R"(Z level=info msg="an event" name="a\nlevel=error \"b\"" offset=3)"
                        "\n"));
}

}  // namespace
}  // namespace weir
