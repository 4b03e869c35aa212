#include "fuzz/payloads.hpp"
#include "json_schema/language.hpp"

namespace weir::fuzz {
namespace {

constexpr auto rules = R"({"type":"object","required":["n"],"additionalProperties":false,
"properties":{
"n":{"type":"integer","minimum":0,"multipleOf":2},
"s":{"type":["string","null"],"pattern":"^a","maxLength":9,"default":"a"},
"e":{"enum":["A","B",3]},
"t":{"type":"string","format":"date-time"},
"u":{"oneOf":[{"type":"number"},{"$ref":"#/definitions/pair"}]},
"m":{"type":"object","additionalProperties":{"type":"number"}},
"kids":{"type":"array","uniqueItems":true,"items":{"$ref":"#"}}},
"definitions":{"pair":{"type":"array","items":[{"type":"boolean"},{"const":1.5}]}}})";

constexpr auto looser = R"({"type":"object","properties":{"n":{"type":"number"},
"kids":{"anyOf":[{"type":"array"},{"not":{"type":"string"}}]}}})";

const PayloadFuzzer& json_fuzzer() {
  static const PayloadFuzzer fuzzer(
      json_schema::language,
      {{rules, R"({"n":2,"s":"a\u00e9\n","e":"A","t":"2024-02-29T01:02:03.5+01:00",)"
               R"("u":[true,1.5],"m":{"a":-1e-3},"kids":[{"n":4}, {"n":6}]})"},
       {looser, R"({"n":0.25,"other":{"a":[null]}})"},
       {R"({"type":"array","items":{"type":"string"}})", R"(["a","\ud83d\ude00"])"}});
  return fuzzer;
}

}  // namespace

std::vector<Bytes> make_seeds() { return json_fuzzer().seeds(); }

void try_input(ByteView input) { json_fuzzer().try_input(input); }

}  // namespace weir::fuzz
