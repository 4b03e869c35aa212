#pragma once

#include "circuits/bag.hpp"

namespace weir::circuits {

/// An operator with one input, which deals with the changes of one key at a time.
class KeyedOperator : public Operator {
 public:
  KeyedOperator(const Setup& setup, const Layout& layout)
      : Operator(setup), decode(layout.row_types()), changes_(part, layout) {}

  void push(size_t /*port*/, const Batch& batch) final { changes_.add(batch); }
  [[nodiscard]] size_t pending() const final { return changes_.pending(); }
  void finish() final {
    begin_step();
    for (const Changes run : by_key(changes_.gather(*this, &KeyedOperator::changes_))) apply(run);
    end_step();
    output.flush();
  }
  void reset() override {
    changes_.reset();
    output.discard();
  }

 protected:
  virtual void begin_step() {}
  /// The changes are sorted.
  virtual void apply(Changes changes) = 0;
  virtual void end_step() {}

  /// Sets the timer of a key whose rows have the expiry's column.
  void watch(const std::optional<Expiry>& expiry, Timers& timers, const Change& change) {
    if (!expiry) return;
    const rows::Datum& time = decode(change.row())[expiry->column];
    if (!time.is_null()) timers.set(time.integer(), change.key());
  }

  RowDecoder decode;
  BatchWriter output{*this, heading.types};

 private:
  Exchange changes_;
};

}  // namespace weir::circuits
