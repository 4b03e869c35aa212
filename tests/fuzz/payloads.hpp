#pragma once

#include "fuzz/harness.hpp"
#include "schema/definition.hpp"

namespace weir::fuzz {

struct Sample {
  std::string schema;
  Bytes payload;
};

/// Fuzzes a format's schemas and payloads. An input's first two bytes pick a writer and a reader
/// among the samples' schemas, and the rest is a payload. If the first has its high bit set, the
/// rest starts with a schema and a zero byte, and that schema stands in for one or both of them.
class PayloadFuzzer {
 public:
  /// Adds a sample of its own, which has a column of each type that a stream can declare.
  PayloadFuzzer(const schema::Language& language, std::vector<Sample> samples);

  [[nodiscard]] std::vector<Bytes> seeds() const;
  void try_input(ByteView input) const;

 private:
  [[nodiscard]] schema::DefinitionHandle try_schema(ByteView text) const;

  const schema::Language& language_;
  std::vector<Sample> samples_;
  std::vector<schema::DefinitionHandle> definitions_;
};

}  // namespace weir::fuzz
