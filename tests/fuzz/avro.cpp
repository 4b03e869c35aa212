#include "avro/language.hpp"
#include "fuzz/payloads.hpp"

namespace weir::fuzz {
namespace {

using namespace std::string_literals;

constexpr auto first_tree = R"({"type":"record","name":"a.Tree","fields":[
{"name":"n","type":"int"},
{"name":"e","type":{"type":"enum","name":"E","symbols":["A","B"]}},
{"name":"u","type":["null","float","string",{"type":"fixed","name":"F","size":2}]},
{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
{"name":"t","type":{"type":"long","logicalType":"timestamp-nanos"}},
{"name":"z","type":{"type":"array","items":"null"}},
{"name":"kids","type":{"type":"map","values":"Tree"}}]})";

constexpr auto second_tree = R"({"type":"record","name":"Wood","aliases":["a.Tree"],"fields":[
{"name":"m","aliases":["n"],"type":["double","null"],"default":1.5,"order":"ignore"},
{"name":"e","type":{"type":"enum","name":"E","symbols":["B","C"],"default":"C"}},
{"name":"u","type":["bytes","double","null"]},
{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":50,"scale":1}},
{"name":"t","type":{"type":"long","logicalType":"timestamp-millis"}},
{"name":"w","type":{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"},
 "default":"1970-01-01T00:00:00Z"},
{"name":"b","type":{"type":"bytes","logicalType":"big-decimal"},"default":"\u0002\u0001\u0002"},
{"name":"kids","type":{"type":"map","values":"Wood"},"default":{}}]})";

const PayloadFuzzer& avro_fuzzer() {
  static const PayloadFuzzer fuzzer(
      avro::language,
      {{first_tree, "\2\0\4\2a\2\x0A\0\4\0\2\2k\4\2\0\0\0\0\0\0"s},
       {second_tree, "\2\0\4\2\x0A\0(1970-01-01T00:00:00Z\6\2\1\2\0"s},
       {R"(["null",{"type":"array","items":{"type":"record","name":"R","fields":[]}}])",
        "\2\3\0\0"s},
       {R"("bytes")", "raw"}});
  return fuzzer;
}

}  // namespace

std::vector<Bytes> make_seeds() { return avro_fuzzer().seeds(); }

void try_input(ByteView input) { avro_fuzzer().try_input(input); }

}  // namespace weir::fuzz
