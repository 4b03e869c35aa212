#include "fuzz/payloads.hpp"
#include "protobuf/language.hpp"

namespace weir::fuzz {
namespace {

using namespace std::string_literals;

constexpr auto first_file = R"(syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/wrappers.proto";
import "google/protobuf/struct.proto";
message Tree {
  enum Kind { A = 0; B = 1; }
  int32 n = 1;
  repeated sint64 list = 2;
  oneof either { string text = 3; fixed32 bits = 4; }
  map<string, Tree> kids = 5;
  google.protobuf.Timestamp at = 6;
  Kind kind = 7;
  google.protobuf.Duration span = 8;
  google.protobuf.Int64Value boxed = 9;
  google.protobuf.Struct any = 10;
})";

constexpr auto second_file = R"(syntax = "proto2";
message Tree {
  required int64 n = 1;
  repeated sint32 list = 2 [packed = true];
  optional bytes text = 3 [default = "x"];
  repeated group Part = 11 { optional double size = 1; optional Tree tree = 2; }
})";

const PayloadFuzzer& protobuf_fuzzer() {
  static const PayloadFuzzer fuzzer(
      protobuf::language,
      {{first_file,
        "\0\x08\1\x12\2\1\2\x1A\1t\x2A\7\x0A\1k\x12\2\x08\2\x32\2\x08\1\x38\1\x42\2\x08\1"
        "\x4A\2\x08\1\x52\x09\x0A\7\x0A\1k\x12\2\x20\1"s},
       {second_file, "\0\x08\1\x10\3\x5B\x12\2\x08\2\x5C"s}});
  return fuzzer;
}

}  // namespace

std::vector<Bytes> make_seeds() { return protobuf_fuzzer().seeds(); }

void try_input(ByteView input) { protobuf_fuzzer().try_input(input); }

}  // namespace weir::fuzz
