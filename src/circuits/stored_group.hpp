#pragma once

#include "circuits/groups.hpp"

namespace weir::circuits {

/// One group of an aggregation at a time, between its stored form and its row in the result.
class StoredGroup {
 public:
  /// Its row in the result, or why it has none.
  struct Result {
    rows::Row measures;
    int64_t copies = 0;
    std::optional<sql::Failure> failure;
  };

  StoredGroup(Part& part, const Aggregation& aggregation);

  /// Without a stored form it is empty, and has NULL for its columns.
  void load(std::optional<ByteView> stored);
  /// Valid until the next call.
  [[nodiscard]] ByteView encode();
  void add(const Groups::Group& change);
  void add(const StoredGroup& other);

  [[nodiscard]] std::span<rows::Datum> columns() {
    return std::span(row_).first(plan_.group_count);
  }
  void compute(bool exists, Result& result) const;
  void give(const Result& result, int64_t sign, const Heading& heading, BatchWriter& output);

  int64_t weight = 0;
  /// For each measure.
  std::vector<Total> totals;

 private:
  [[nodiscard]] std::span<rows::Datum> stored_total(size_t measure);
  void add(int64_t more_weight, std::span<const Total> more_totals);

  Part& part_;
  const Aggregation& plan_;
  const rows::RowCodec codec_;
  /// Its columns, its weight and its totals.
  rows::Row row_;
  Bytes bytes_;
};

}  // namespace weir::circuits
