#pragma once

#include "circuits/exchange.hpp"

namespace weir::circuits {

/// What a circuit is made from. Once it is complete it does not change.
struct Plan {
  /// What it reads of one table, view or stream.
  struct Input {
    /// Absent if the query turns out not to need it.
    std::optional<size_t> node;
    Heading columns;
    /// Among those: the time that the watermark is of, if anything relies on that.
    std::optional<size_t> time_column;
    /// How far after its arrival such a time may be, and still move the watermark.
    int64_t max_lead = 0;
    /// Its batches go on with the columns of `RecordColumn`.
    bool has_record_rules = false;
  };
  struct Node {
    std::string name;
    /// For EXPLAIN.
    std::string detail;
    Heading heading;
    /// Earlier nodes, by port.
    std::vector<size_t> inputs;
    Factory make;
    /// Says what its stored state means. Empty if it has none.
    std::string state_form;
    /// It may have something to give in a step that pushes it nothing.
    bool acts_alone = false;
    /// Unless it is empty, nodes with the same name, inputs and identity give the same.
    std::string identity;
  };

  /// A deque, so that factories can refer to an input while it still gains columns.
  std::deque<Input> inputs;
  /// The last gives the result.
  std::vector<Node> nodes;
  /// Its key is that of the result, if that has one.
  Layout result;
  bool has_key = false;
  bool is_append_only = false;
  bool reads_clock = false;

  /// A plan can take over another's state if these are equal.
  [[nodiscard]] std::string state_form() const;
};

}  // namespace weir::circuits
