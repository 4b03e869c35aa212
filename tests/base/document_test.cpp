#include "base/document.hpp"

#include <gmock/gmock.h>

namespace weir {
namespace {

struct Sample {
  Offset offset;
  std::vector<std::string> names;

  void fields(this auto& self, auto& visit) { visit(self.offset, self.names); }
};

constexpr DocumentKind kind{"TEST", 1};

TEST(Checksum, IsCrc32c) { EXPECT_EQ(crc32c("6789", crc32c("12345")), 0xe3069283); }

TEST(Encoding, RefusesTooLittleTooMuchAndFalseLengths) {
  const Bytes bytes = encode(Sample{Offset(-65), {"a", ""}});
  EXPECT_EQ(bytes, Bytes("\x81\x01\x02\x01"
                         "a\x00",
                         6));
  Sample sample;
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(decode(bytes.substr(0, size), sample));
  EXPECT_FALSE(decode(bytes + "x", sample));
  EXPECT_FALSE(decode(encode(0, uint64_t{1} << 60), sample));
  ASSERT_TRUE(decode(bytes, sample));
  EXPECT_EQ(sample.offset, Offset(-65));
  EXPECT_THAT(sample.names, testing::ElementsAre("a", ""));
}

TEST(Document, EveryFlippedBitIsDamage) {
  const Bytes stored = frame_document(kind, encode(Sample{Offset(1), {"name"}}));
  EXPECT_TRUE(parse_document<Sample>(kind, stored, "file"));
  for (size_t bit = 0; bit < stored.size() * 8; ++bit) {
    Bytes flipped = stored;
    flipped[bit / 8] ^= 1 << (bit % 8);
    ASSERT_EQ(unframe_document(kind, flipped, "file").error().code, ErrorCode::damaged);
  }
}

TEST(Document, ANewerVersionIsNotCalledDamage) {
  const auto body = unframe_document(kind, frame_document({"TEST", 2}, ""), "file");
  EXPECT_THAT(body.error().message, testing::HasSubstr("run a newer Weir"));
}

}  // namespace
}  // namespace weir
