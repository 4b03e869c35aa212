#pragma once

#include "circuits/operator.hpp"

/// The rules by which one record of a stream hides another. Their input has the stream's columns
/// and then those of `RecordColumn`.
namespace weir::circuits {

enum class RecordColumn {
  /// A BIGINT that rises in the order in which the step's records count.
  sequence,
  /// A BLOB that tells keys apart, or NULL for a record that replaces none.
  key,
  /// A BOOLEAN, false for a record that deletes its key.
  is_live,
  /// A BLOB that is the same for a resent event, or NULL.
  identity,
  /// A BIGINT, in milliseconds.
  arrival,
};
[[nodiscard]] Types record_column_types();

/// Leaves out each record whose identity has arrived within the window before it. It keeps each
/// identity's last arrival, and gives the columns before that of the identity.
[[nodiscard]] OperatorPointer make_first_copy(const Operator::Setup& setup, const Types& columns,
                                              int64_t window_ms);
/// Gives the latest value of each key, in the stream's columns alone, and keeps that.
[[nodiscard]] OperatorPointer make_latest(const Operator::Setup& setup, const Types& columns);

}  // namespace weir::circuits
