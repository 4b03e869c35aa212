#include <fmt/format.h>

#include "dialect/lexer.hpp"
#include "plpgsql/conditions.hpp"
#include "routines/receiver.hpp"

namespace weir::routines {
namespace {

using sql::Condition;
using ReportField = plpgsql::Raise::Field;

/// Null for the data type, which clients are not told.
std::string sql::Failure::* member_for(ReportField field) {
  // clang-format off
  switch (field) {
    using enum ReportField;
    case code: return &sql::Failure::code;
    case message: return &sql::Failure::message;
    case detail: return &sql::Failure::detail;
    case hint: return &sql::Failure::hint;
    case column: return &sql::Failure::column;
    case constraint: return &sql::Failure::constraint;
    case table: return &sql::Failure::table;
    case schema: return &sql::Failure::schema;
    case datatype: return nullptr;
  }
  // clang-format on
  std::unreachable();
}

class RaiseStep final : public Step {
 public:
  RaiseStep(const Place& place, const plpgsql::Raise& syntax)
      : activation_(place.activation), syntax_(syntax), caught_(place.caught) {
    if (!syntax.condition.empty()) code_ = plpgsql::code_for(syntax.condition);
    for (const plpgsql::Sql& value : syntax.values) values_.emplace_back(place, value);
    for (const plpgsql::Raise::Option& option : syntax.options) {
      if (member_for(option.field) == nullptr) {
        sql::raise(sql::refuse(Condition::feature_not_supported,
                               "RAISE ... USING DATATYPE is not supported"));
      }
      options_.emplace_back(place, option.value);
    }
    if (syntax.is_reraise() && caught_ == nullptr) {
      sql::raise(
          sql::refuse(Condition::stacked_diagnostics_accessed_without_active_handler,
                      "RAISE without parameters cannot be used outside an exception handler"));
    }
  }

  Flow run() override {
    if (syntax_.is_reraise()) {
      activation_.failure = *caught_;
      return Flow::failed;
    }
    sql::Failure report = compose();
    if (is_error()) return activation_.fail(std::move(report));
    report.severity = syntax_.severity;
    if (const auto& notify = activation_.transaction.surroundings.notify) notify(std::move(report));
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    for (Value& value : values_) value.check(survey);
    for (Value& option : options_) option.check(survey);
    return !is_error();
  }

 private:
  [[nodiscard]] bool is_error() const { return syntax_.severity == "ERROR"; }

  sql::Failure compose() {
    sql::Failure report{is_error()                      ? Condition::raise_exception
                        : syntax_.severity == "WARNING" ? Condition::warning
                                                        : Condition::successful_completion};
    report.code = code_;
    bool has_message = !syntax_.pieces.empty();
    if (has_message) report.message = syntax_.pieces[0];
    for (size_t index = 0; index < values_.size(); ++index) {
      report.message.append(values_[index].text().value_or("<NULL>"))
          .append(syntax_.pieces[index + 1]);
    }
    std::string condition = syntax_.condition;
    for (size_t index = 0; index < options_.size(); ++index) {
      const ReportField field = syntax_.options[index].field;
      std::optional<std::string> text = options_[index].text();
      if (!text)
        sql::raise(sql::refuse(Condition::null_value_not_allowed,
                               "RAISE statement option cannot be null"));
      if (field == ReportField::code) condition = *text;
      report.*member_for(field) = field == ReportField::code ? plpgsql::code_for(condition) : *text;
      has_message |= field == ReportField::message;
    }
    if (!has_message) report.message = condition.empty() ? sql::sqlstate(report) : condition;
    // An error is never a success.
    if (report.code == "00000") report.code.clear();
    return report;
  }

  Activation& activation_;
  const plpgsql::Raise& syntax_;
  const sql::Failure* caught_;
  std::string_view code_;
  std::deque<Value> values_;
  std::deque<Value> options_;
};

class AssertStep final : public Step {
 public:
  AssertStep(const Place& place, const plpgsql::Assert& syntax)
      : activation_(place.activation), condition_(place, syntax.condition, &rows::boolean_type()) {
    if (syntax.message) message_.emplace(place, *syntax.message);
  }

  Flow run() override {
    if (condition_.holds()) return Flow::onward;
    const std::optional<std::string> message = message_ ? message_->text() : std::nullopt;
    return activation_.fail(
        sql::Failure{Condition::assert_failure, message.value_or("assertion failed")});
  }

  bool check(Survey& survey) override {
    condition_.check(survey);
    if (message_) message_->check(survey);
    return true;
  }

 private:
  Activation& activation_;
  Value condition_;
  std::optional<Value> message_;
};

class DiagnosticsStep final : public Step {
 public:
  DiagnosticsStep(const Place& place, const plpgsql::GetDiagnostics& syntax)
      : activation_(place.activation), syntax_(syntax), caught_(place.caught) {
    if (syntax.is_stacked && caught_ == nullptr) {
      sql::raise(
          sql::refuse(Condition::stacked_diagnostics_accessed_without_active_handler,
                      "GET STACKED DIAGNOSTICS cannot be used outside an exception handler"));
    }
    std::vector<plpgsql::Name> targets;
    std::vector<rows::Field> fields;
    for (const Request& request : syntax.requests) {
      if (find_variable(place.names, request.target).is_record()) {
        sql::raise(sql::refuse(Condition::syntax_error, R"("{}" is not a scalar variable)",
                               dotted(request.target)));
      }
      targets.push_back(request.target);
      fields.push_back({"", request.item == Item::row_count
                                ? rows::Type::of(duckdb::LogicalTypeId::BIGINT)
                                : text_type()});
    }
    receiver_.emplace(place, targets);
    layout_ = make_layout(std::move(fields));
  }

  Flow run() override {
    row_.clear();
    for (const Request& request : syntax_.requests) row_.push_back(answer(request));
    receiver_->take(layout_, row_);
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    receiver_->check(survey, layout_);
    return true;
  }

 private:
  using Item = plpgsql::GetDiagnostics::Item;
  using Request = plpgsql::GetDiagnostics::Request;

  [[nodiscard]] rows::Datum answer(const Request& request) const {
    if (request.item == Item::row_count)
      return rows::Datum(static_cast<int64_t>(activation_.row_count));
    if (request.item == Item::call_stack) return rows::Datum(activation_.call_stack());
    if (request.item == Item::error_context) return rows::Datum(caught_->context);
    if (request.field == ReportField::code) return rows::Datum(sql::sqlstate(*caught_));
    const auto member = member_for(request.field);
    return rows::Datum(member == nullptr ? std::string_view() : caught_->*member);
  }

  Activation& activation_;
  const plpgsql::GetDiagnostics& syntax_;
  const sql::Failure* caught_;
  std::optional<Receiver> receiver_;
  Layout layout_;
  rows::Row row_;
};

}  // namespace

StepPointer make_step(Place place, const plpgsql::Raise& syntax) {
  return std::make_unique<RaiseStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::Assert& syntax) {
  return std::make_unique<AssertStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::GetDiagnostics& syntax) {
  return std::make_unique<DiagnosticsStep>(place, syntax);
}

}  // namespace weir::routines
