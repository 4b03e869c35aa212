#pragma once

#include <initializer_list>

#include "ddl/errors.hpp"
#include "ddl/syntax.hpp"
#include "dialect/token_reader.hpp"

namespace weir::ddl {

using Phrases = std::initializer_list<std::string_view>;

/// The parts that the statements' grammars share. Failures are raised.
class Parser : public sql::TokenReader {
 public:
  explicit Parser(std::string_view text) : TokenReader(text), text_(text) {}

  [[noreturn]] void fail() const;
  void expect(std::string_view phrase);
  void expect_end() const;
  [[nodiscard]] bool at_end() const { return token().kind == sql::Token::Kind::end; }
  [[nodiscard]] bool at(std::string_view phrase) const { return TokenReader(*this).accept(phrase); }
  [[nodiscard]] bool at_any(Phrases phrases) const;
  bool accept_any(Phrases phrases);
  /// Raises 0A000 if one of them comes next.
  void refuse_any(Phrases phrases) const;
  /// True after CASCADE, and false after RESTRICT or neither.
  bool accept_cascade() { return !accept("restrict") && accept("cascade"); }

  std::string identifier();
  /// The name of a constraint, an index or a trigger, which is cut to fit.
  std::string label();
  /// One to `most` identifiers, with dots between them.
  std::vector<std::string> dotted(size_t most);
  Name name() { return name_of(dotted(3)); }
  [[nodiscard]] static Name name_of(std::vector<std::string> parts);
  /// In brackets.
  std::vector<std::string> identifiers();
  std::string string();
  int64_t integer();

  /// At least one token, and then all up to one of `stops`, a comma or a closing bracket.
  std::string fragment(Phrases stops = {});
  /// What is between the brackets that come next.
  std::string bracketed();
  /// All up to `ending`, which the statement ends with, or else to its end.
  std::string rest(Phrases endings = {});

  /// Calls `read` for each item of a list with commas, whose length is limited.
  template <typename Read>
  void list(Read read) {
    size_t count = 0;
    do {
      check_count(++count);
      read();
    } while (accept(","));
  }
  template <typename Read>
  void bracketed_list(Read read, bool may_be_empty = false) {
    expect("(");
    if (!may_be_empty || !at(")")) list(read);
    expect(")");
  }
  static void check_count(size_t count);

  std::vector<sql::Failure> notices;

 private:
  std::string_view text_;
};

// Each of these reads what follows the words that name its statement.

[[nodiscard]] CreateTable read_create_table(Parser& parser);
[[nodiscard]] AlterTable read_alter_table(Parser& parser);
[[nodiscard]] CreateIndex read_create_index(Parser& parser, bool is_unique);
[[nodiscard]] CreateRoutine read_create_routine(Parser& parser, bool is_procedure, bool replaces);
[[nodiscard]] CreateTrigger read_create_trigger(Parser& parser, bool replaces);
[[nodiscard]] CreateWindow read_create_window(Parser& parser);

[[nodiscard]] ColumnSyntax read_column(Parser& parser);
/// Nothing unless a constraint of a table comes next.
[[nodiscard]] std::optional<Constraint> read_table_constraint(Parser& parser);
/// What follows GENERATED.
void read_generation(Parser& parser, ColumnSyntax& column);
/// False unless one comes next.
bool read_sequence_option(Parser& parser, SequenceOptions& options);
/// What follows WITH or SET. Says whether the table is to be published.
[[nodiscard]] bool read_table_options(Parser& parser, bool is_new);
/// In brackets.
[[nodiscard]] std::vector<ParameterSyntax> read_parameters(Parser& parser);

}  // namespace weir::ddl
