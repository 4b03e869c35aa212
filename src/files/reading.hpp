#pragma once

#include <utility>

#include "files/moment.hpp"
#include "files/number.hpp"

namespace weir::files {

/// The values that one cell's text could be, each worked out when first asked for. They last until
/// the next `reset`.
class Reading {
 public:
  /// `text` is trimmed and not empty.
  void reset(ByteView text) {
    text_ = text;
    numbers_[0].state = numbers_[1].state = moment_state_ = State::unknown;
  }

  [[nodiscard]] ByteView text() const { return text_; }

  /// Null if it is not one.
  [[nodiscard]] const Number* number(DecimalMark mark) {
    auto& [state, value, scratch] = numbers_[std::to_underlying(mark)];
    if (state == State::unknown) state = state_of(parse_number(text_, mark, scratch, value));
    return state == State::valid ? &value : nullptr;
  }

  [[nodiscard]] const Moment* moment() {
    if (moment_state_ == State::unknown) moment_state_ = state_of(parse_moment(text_, moment_));
    return moment_state_ == State::valid ? &moment_ : nullptr;
  }

  /// `true` or `false`, in any case.
  [[nodiscard]] std::optional<bool> boolean() const {
    if (spells("true")) return true;
    return spells("false") ? std::optional(false) : std::nullopt;
  }

  /// `word` is of small letters.
  [[nodiscard]] bool spells(ByteView word) const {
    if (text_.size() != word.size()) return false;
    for (size_t index = 0; index < word.size(); ++index) {
      if ((text_[index] | 0x20) != word[index]) return false;
    }
    return true;
  }

 private:
  enum class State : uint8_t { unknown, valid, invalid };
  struct KnownNumber {
    State state = State::unknown;
    Number value;
    Bytes scratch;
  };

  static State state_of(bool is_valid) { return is_valid ? State::valid : State::invalid; }

  ByteView text_;
  std::array<KnownNumber, 2> numbers_;
  State moment_state_ = State::unknown;
  Moment moment_;
};

}  // namespace weir::files
