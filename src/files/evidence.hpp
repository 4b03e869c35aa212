#pragma once

#include "files/column_type.hpp"
#include "files/reading.hpp"

namespace weir::files {

/// A cell to point at in a message.
struct Example {
  int64_t line = 0;
  std::string text;

  explicit operator bool() const { return line != 0; }
};

/// What the cells of one column have shown of its type, and of how its values are spelled.
class Evidence {
 public:
  /// Spellings that `options` exclude count as text.
  explicit Evidence(const Options& options);

  void observe(Reading& cell, int64_t line);
  /// Whether no cell could change any answer.
  [[nodiscard]] bool is_closed() const { return is_closed_; }

  /// The narrowest type that loses nothing, if numbers have this mark.
  [[nodiscard]] ColumnType type(DecimalMark mark) const;

  /// The mark or the order, if the cells allow only one.
  [[nodiscard]] std::optional<DecimalMark> decimal_mark() const;
  [[nodiscard]] std::optional<DateOrder> date_order() const;
  /// A cell whose value depends on the choice, if the cells leave one.
  [[nodiscard]] Example ambiguous_number() const;
  [[nodiscard]] Example ambiguous_date() const;

  /// The first cell that keeps a column of mostly numbers, dates or truth values from being one.
  [[nodiscard]] Example odd_cell() const;
  [[nodiscard]] const Example& short_year() const { return short_year_; }
  [[nodiscard]] bool has_dotted_dates() const { return has_dotted_dates_; }
  /// A long whole number that has lost its last digits, as `1.23457E+15` from a spreadsheet has.
  [[nodiscard]] const Example& rounded_number() const { return rounded_number_; }
  [[nodiscard]] bool has_bare_integers() const { return has_bare_integers_; }
  /// Of the cells that are not empty, until it is closed.
  [[nodiscard]] int64_t count() const { return count_; }
  /// Whether the numbers read as text in any case, as `007` does.
  [[nodiscard]] bool has_codes() const { return has_codes_; }

 private:
  enum class Sort { number, date, time, boolean, text };
  struct Tally {
    int64_t count = 0;
    Example first;
  };
  /// The numbers as they read with one mark.
  struct Numbers {
    bool are_possible = true;
    size_t whole_digits = 0;
    size_t scale = 0;
    bool fit_64_bits = true;
    bool fit_doubles = true;
    bool are_all_grouped_labels = true;
    bool have_signed_label = false;
    bool have_negative = false;

    void add(const Number& number);
  };

  Sort sort(Reading& cell, int64_t line);
  bool observe_number(Reading& cell, int64_t line);
  bool observe_date(const Moment& moment, ByteView text, int64_t line);
  [[nodiscard]] ColumnType number_type(const Numbers& numbers) const;
  [[nodiscard]] ColumnType date_type() const;
  [[nodiscard]] const Tally& tally(Sort sort) const { return tallies_[std::to_underlying(sort)]; }

  std::array<Tally, 5> tallies_;
  int64_t count_ = 0;
  bool is_closed_ = false;

  std::array<Numbers, 2> numbers_;
  Example punctuated_number_;
  Example rounded_number_;
  bool has_bare_integers_ = false;
  bool has_codes_ = false;
  bool has_non_finite_ = false;

  std::array<bool, 3> possible_orders_{true, true, true};
  Example order_dependent_date_;
  Example short_year_;
  Example first_zoned_;
  Example first_unzoned_;
  bool has_dotted_dates_ = false;
  bool has_time_ = false;
  bool needs_nanoseconds_ = false;
  bool has_terse_time_ = false;
};

}  // namespace weir::files
