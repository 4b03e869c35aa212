#include "routines/site.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <duckdb/common/types/value.hpp>

#include "dialect/lexer.hpp"
#include "plpgsql/parser.hpp"
#include "routines/conversion.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/compile.hpp"
#include "rows/vectors.hpp"

namespace weir::routines {
namespace {

using duckdb::LogicalTypeId;
using sql::Condition;

/// For each EXECUTE.
constexpr size_t max_recent_statements = 32;

[[noreturn]] void refuse_unassigned(Activation& activation, const Variable& record) {
  if (activation.survey != nullptr) activation.survey->lacks_shape = true;
  sql::raise(sql::refuse(Condition::object_not_in_prerequisite_state,
                         R"(record "{}" is not assigned yet)", record.name));
}

size_t lines_before(std::string_view text, size_t position) {
  size_t lines = 0;
  size_t characters = 0;
  for (const char byte : text) {
    if ((byte & 0xc0) != 0x80 && ++characters >= position) break;
    if (byte == '\n') ++lines;
  }
  return lines;
}

void add_footprint(row_plans::Footprint& to, const row_plans::Footprint& more, size_t line) {
  for (const auto& access : more.accesses) to.accesses.emplace_back(access).line = line;
  for (const auto& call : more.calls) to.calls.emplace_back(call).line = line;
  to.is_open_ended |= more.is_open_ended;
}

rows::Type element_type_of(const rows::Type& array) {
  if (!array.name.ends_with("[]"))
    return rows::Type::of(duckdb::ListType::GetChildType(array.logical));
  return {duckdb::ListType::GetChildType(array.logical),
          array.name.substr(0, array.name.size() - 2)};
}

/// A survey also refuses what PostgreSQL would try by way of text, and always fail at.
bool convert_checked(const Activation& activation, row_plans::Formula& formula,
                     const rows::Type& type, rows::Assignment kind) {
  const bool is_hopeless = activation.survey != nullptr && !activation.survey->is_guarded &&
                           !formula.is_literal && !may_convert(formula.type, type);
  return convert(activation.runtime.machine, formula, type,
                 is_hopeless ? rows::Assignment::column : kind);
}

std::vector<Reference> find_targets(const Place& place, const std::vector<plpgsql::Name>& names) {
  std::vector<Reference> targets;
  for (const plpgsql::Name& name : names) {
    if (targets.emplace_back(find_target(place.names, name)).is_record() && names.size() > 1) {
      sql::raise(sql::refuse(Condition::syntax_error,
                             "record variable cannot be part of multiple-item INTO list"));
    }
  }
  return targets;
}

/// The names that any statement of a routine has.
class RoutineScope : public row_plans::Scope {
 public:
  explicit RoutineScope(const Activation& activation) : activation_(activation) {
    search_path = &activation.routine.search_path;
  }

  const row_plans::RowTable* table(const std::string& name) override {
    return activation_.transition_table(name);
  }

 private:
  const Activation& activation_;
};

}  // namespace

void spread(const rows::Datum& value, rows::Row& to) {
  to.clear();
  if (value.is_null()) return;
  const duckdb::Value& whole = value.boxed();
  const bool is_list = whole.type().id() == LogicalTypeId::LIST;
  for (const duckdb::Value& part :
       is_list ? duckdb::ListValue::GetChildren(whole) : duckdb::StructValue::GetChildren(whole)) {
    to.push_back(rows::to_datum(part));
  }
}

void Slot::refuse_null() const {
  sql::raise(sql::refuse(Condition::null_value_not_allowed,
                         R"(null value cannot be assigned to variable "{}" declared NOT NULL)",
                         variable->name));
}

class Site::Binding final : public RoutineScope {
 public:
  explicit Binding(Site& site) : RoutineScope(site.activation()), site_(site) {
    using Written = plpgsql::Body::Conflict;
    const Written written = site.activation().program.body.conflict;
    conflict = written == Written::use_variable ? Conflict::use_variable
               : written == Written::use_column ? Conflict::use_column
                                                : Conflict::error;
  }

  std::optional<row_plans::Variable> variable(std::span<const std::string> name) override {
    const Reference found = find_variable(site_.names(), name);
    if (found.variable == nullptr || found.is_record()) return {};
    if (found.variable->cursor != nullptr) {
      sql::raise(sql::refuse(Condition::feature_not_supported,
                             R"(cursor "{}" cannot be used as a value)", name.back()));
    }
    site_.tells_source |= found.variable->tells_source;
    (found.variable->is_known ? site_.reads_known : site_.reads_unknown) = true;
    const Slot slot = site_.slot_of(found);
    return row_plans::Variable{{name.back(), *slot.type}, slot.cell};
  }

  std::optional<std::vector<row_plans::Variable>> record(
      std::span<const std::string> name) override {
    const Reference found = find_variable(site_.names(), name);
    if (!found.is_record()) return {};
    Variable& whole = *found.variable;
    Activation& owner = site_.activation();
    site_.reads_unknown = true;
    site_.tells_source |= &whole == owner.new_row || &whole == owner.old_row;
    const Shape* shape = site_.shape_of(whole);
    if (shape == nullptr) {
      if (owner.survey != nullptr) refuse_unassigned(owner, whole);
      // As a whole, it is just NULL.
      static const rows::Datum null;
      return std::vector{row_plans::Variable{{"f1", text_type()}, &null}};
    }
    std::vector<row_plans::Variable> fields;
    for (const rows::Field& field : shape->layout->fields) {
      fields.push_back({field, &shape->cells[fields.size()]});
    }
    return fields;
  }

  const rows::Datum* record_is_absent(std::span<const std::string> name) override {
    const Reference found = find_variable(site_.names(), name);
    return found.is_record() ? &found.variable->cell : nullptr;
  }

  std::optional<row_plans::Variable> parameter(size_t index) override {
    const std::string name = fmt::format("${}", index + 1);
    return variable({&name, 1});
  }

 private:
  Site& site_;
};

void Site::rebind(const plpgsql::Sql& sql, const Compile& compile) {
  is_bound_ = false;
  guards_.clear();
  Binding binding(*this);
  const auto footprint = sql::catching([&] { return compile(binding); }, sql.text);
  Survey* survey = activation().survey;
  if (!footprint) {
    if (survey != nullptr && sql.line != 0) {
      survey->line = sql.line + lines_before(sql.text, footprint.error().position);
    }
    sql::raise(footprint.error());
  }
  is_bound_ = true;
  if (survey != nullptr && *footprint != nullptr)
    add_footprint(survey->footprint, **footprint, sql.line);
  // Binding is slow, and a loop can ask for it on each turn.
  if (survey == nullptr) activation().transaction.check_time();
}

Shape* Site::shape_of(Variable& record) {
  if (!record.is_shape_fixed && !std::ranges::contains(guards_, &record, &Guard::record)) {
    guards_.push_back({&record, record.shape});
  }
  return record.shape.get();
}

Slot Site::slot_of(const Reference& reference) {
  Variable& variable = *reference.variable;
  if (variable.cursor != nullptr) {
    sql::raise(sql::refuse(Condition::feature_not_supported, R"(cursor "{}" cannot be assigned)",
                           variable.name));
  }
  if (reference.field.empty()) return {&variable, &variable.cell, &variable.type};
  Shape* shape = shape_of(variable);
  if (shape == nullptr) refuse_unassigned(activation(), variable);
  if (const std::optional<size_t> index = shape->find(reference.field)) {
    return {&variable, &shape->cells[*index], &shape->layout->fields[*index].type};
  }
  // Another branch may be the one that has assigned it.
  if (activation().survey != nullptr &&
      std::ranges::any_of(variable.recent_shapes, [&](const auto& other) {
        return other->find(reference.field).has_value();
      })) {
    refuse_unassigned(activation(), variable);
  }
  sql::raise(sql::refuse(Condition::undefined_column, R"(record "{}" has no field "{}")",
                         variable.name, reference.field));
}

void Value::bind() {
  layout_.reset();
  rebind(sql_, [&](row_plans::Scope& scope) {
    std::optional<rows::Type> type;
    if (wanted_ != nullptr) type = *wanted_;
    if (target_.variable != nullptr) {
      slot_ = slot_of(target_);
      if (is_for_element_ && slot_.type->logical.id() != LogicalTypeId::LIST) {
        sql::raise(sql::refuse(Condition::feature_not_supported,
                               "only an array's element can be assigned, and this is of type {}",
                               slot_.type->name));
      }
      type = is_for_element_ ? element_type_of(*slot_.type) : *slot_.type;
    }
    formula_ = row_plans::compile_formula(activation().runtime.machine, sql_.text, scope);
    is_literal_ = formula_.is_literal;
    if (type) convert_checked(activation(), formula_, *type, rows::Assignment::variable);
    return &formula_.footprint;
  });
}

std::optional<std::string> Value::text() {
  const rows::Datum& value = get();
  if (value.is_null()) return std::nullopt;
  return rows::to_text(activation().runtime.machine.context(), value, formula_.type);
}

bool Value::check(Survey& survey) {
  return survey.attempt([&] {
    prepare();
    if (is_literal_ && !survey.is_guarded) get();
  });
}

const Layout& Value::layout(bool is_of_element) {
  if (layout_) return layout_;
  const rows::Type type = is_of_element ? element_type_of(formula_.type) : formula_.type;
  layout_ = type.logical.id() == LogicalTypeId::STRUCT
                ? make_layout(fields_of(type))
                : make_layout({{"value", type}}, {formula_.is_literal});
  return layout_;
}

bool Value::is_known() const {
  return reads_known && !reads_unknown && formula_.footprint.accesses.empty() &&
         formula_.footprint.calls.empty() && !sql::to_lower(sql_.text).contains("select");
}

/// An EXECUTE sees no variable.
class Query::Arguments final : public RoutineScope {
 public:
  Arguments(const Activation& activation, const Prepared& prepared)
      : RoutineScope(activation), prepared_(prepared) {}

  std::optional<row_plans::Variable> parameter(size_t index) override {
    if (index >= prepared_.arguments.size()) return {};
    return row_plans::Variable{{"", prepared_.argument_types[index]}, &prepared_.arguments[index]};
  }

 private:
  const Prepared& prepared_;
};

Query::Query(const Place& place, const plpgsql::Command& command) : Site(place), sql_(command.sql) {
  if (command.is_dynamic) {
    text_.emplace(place, command.sql, &text_type());
  } else {
    fixed_.text = sql_.text;
  }
  for (const plpgsql::Sql& argument : command.arguments) arguments_.emplace_back(place, argument);
}

void Query::compile(Prepared& prepared, row_plans::Scope& scope) {
  const Runtime& runtime = activation().runtime;
  const sql::Token first = sql::Lexer(prepared.text).next();
  const bool is_call = first.is("call") || first.is("do");
  prepared.statement = is_call ? runtime.library.compile(prepared.text, scope)
                               : row_writes::compile(runtime.machine, prepared.text, scope);
  const row_plans::Statement& statement = *prepared.statement;
  if (statement.command != "SELECT" &&
      activation().routine.volatility != tables::Routine::Volatility::volatile_) {
    sql::raise(sql::refuse(Condition::feature_not_supported,
                           "{} is not allowed in a non-volatile function", statement.command));
  }
  prepared.layout = make_layout(statement.columns, statement.is_literal);
}

void Query::bind() {
  rebind(sql_, [&](row_plans::Scope& scope) {
    compile(fixed_, scope);
    return &fixed_.statement->footprint;
  });
}

void Query::prepare_dynamic() {
  const rows::Datum text = text_->get();
  if (text.is_null()) {
    sql::raise(
        sql::refuse(Condition::null_value_not_allowed, "query string argument of EXECUTE is null"));
  }
  for (Value& argument : arguments_) argument.prepare();
  const auto type_of = [](const Value& argument) -> const rows::Type& {
    return argument.formula().type;
  };
  const auto known = recent_.find(text.bytes());
  if (known != recent_.end() &&
      std::ranges::equal(known->second->argument_types, arguments_, {}, {}, type_of)) {
    current_ = known->second.get();
  } else {
    auto fresh = std::make_unique<Prepared>(std::string(text.bytes()));
    for (const Value& argument : arguments_) fresh->argument_types.push_back(type_of(argument));
    fresh->arguments.resize(arguments_.size());
    Arguments scope(activation(), *fresh);
    compile(*fresh, scope);
    if (recent_.size() == max_recent_statements) recent_.clear();
    current_ = fresh.get();
    recent_[current_->text] = std::move(fresh);
    activation().transaction.check_time();
  }
  for (size_t index = 0; index < arguments_.size(); ++index) {
    current_->arguments[index] = arguments_[index].get();
  }
}

void Query::fill(RowBuffer& buffer) {
  if (const row_plans::Statement& statement = prepare(); statement.columns.empty()) {
    sql::raise(sql::Failure{
        .condition = Condition::syntax_error,
        .message = fmt::format("{} without RETURNING gives no rows", statement.command),
        .code = "42P11"});
  }
  buffer.clear();
  run([&](rows::RowView row) {
    activation().transaction.poll();
    buffer.add(row);
    return true;
  });
}

Layout Query::check(Survey& survey) {
  if (!text_) return survey.attempt([&] { prepare(); }) ? layout() : nullptr;
  survey.footprint.is_open_ended = true;
  text_->check(survey);
  for (Value& argument : arguments_) argument.check(survey);
  return nullptr;
}

Receiver::Receiver(const Place& place, std::vector<Reference> targets, rows::Assignment kind)
    : Site(place), targets_(std::move(targets)), kind_(kind) {
  if (targets_.size() == 1 && targets_[0].is_record()) record_ = targets_[0].variable;
}

Receiver::Receiver(const Place& place, const std::vector<plpgsql::Name>& targets)
    : Receiver(place, find_targets(place, targets)) {}

void Receiver::bind(const Layout& layout) {
  rebind({}, [&](row_plans::Scope&) {
    layout_ = layout;
    moves_.clear();
    if (record_ == nullptr) {
      for (const Reference& target : targets_) moves_.push_back({slot_of(target)});
    } else {
      shape_ = record_->is_shape_fixed ? record_->shape : record_->shape_for(layout);
      for (const rows::Field& field : shape_->layout->fields) {
        moves_.push_back({{record_, &shape_->cells[moves_.size()], &field.type}});
      }
    }
    // A RECORD takes the row's own types.
    if (record_ != nullptr && !record_->is_shape_fixed) return nullptr;
    for (size_t index = 0; index < std::min(moves_.size(), layout->fields.size()); ++index) {
      Move& move = moves_[index];
      move.staged = std::make_unique<rows::Datum>();
      row_plans::Formula column{rows::read_cell(move.staged.get()), layout->fields[index].type,
                                index < layout->is_literal.size() && layout->is_literal[index]};
      if (convert_checked(activation(), column, *move.slot.type, kind_))
        move.converted = std::move(column.value);
    }
    return nullptr;
  });
}

void Receiver::prepare(const Layout& layout) {
  if (layout != layout_ || !is_current()) bind(layout);
  if (record_ != nullptr && record_->shape != shape_) record_->shape = shape_;
}

void Receiver::take(const Layout& layout, rows::RowView row) {
  prepare(layout);
  for (size_t index = 0; index < moves_.size(); ++index) {
    const Move& move = moves_[index];
    if (index >= row.size()) {
      move.slot.set({});
    } else if (move.converted) {
      *move.staged = row[index];
      move.slot.set(move.converted->evaluate());
    } else {
      move.slot.set(row[index]);
    }
  }
}

void Receiver::check(Survey& survey, const Layout& layout, bool is_telling) {
  for (const Reference& target : targets_) {
    if (target.field.empty()) target.variable->tells_source |= is_telling;
  }
  if (layout && survey.attempt([&] { prepare(layout); })) return;
  if (record_ != nullptr && !record_->is_shape_fixed) record_->shape.reset();
}

Assigner::Assigner(const Place& place, const Reference& target, const plpgsql::Sql& value)
    : target_(*target.variable), value_(place, value, target.is_record() ? Reference() : target) {
  if (!target.is_record()) return;
  receiver_.emplace(place, std::vector{target});
  const Reference named = find_variable(place.names, plpgsql::as_name(value.text));
  if (named.is_record()) original_ = named.variable;
}

Layout Assigner::record_layout() {
  if (original_ != nullptr) return original_->shape ? original_->shape->layout : nullptr;
  value_.prepare();
  const row_plans::Formula& formula = value_.formula();
  if (formula.type.logical.id() == LogicalTypeId::STRUCT) return value_.layout();
  if (formula.is_literal && value_.get().is_null()) return nullptr;
  sql::raise(sql::refuse(Condition::datatype_mismatch,
                         "a row is needed here, and this value is of type {}", formula.type.name));
}

void Assigner::assign_record() {
  const Layout layout = record_layout();
  if (original_ == nullptr && layout) spread(value_.get(), fields_);
  if (!layout || (original_ != nullptr ? original_->cell.is_true() : fields_.empty())) {
    if (layout) receiver_->take(layout, {});
    if (target_.is_not_null) Slot{&target_}.refuse_null();
    return target_.clear();
  }
  receiver_->take(layout, original_ != nullptr ? original_->shape->cells : fields_);
}

void Assigner::check(Survey& survey) {
  if (receiver_) {
    Layout layout;
    survey.attempt([&] { layout = record_layout(); });
    receiver_->check(survey, layout);
  } else if (value_.check(survey) && !target_.is_record()) {
    target_.copy_of = value_.formula().cell;
    target_.tells_source |= value_.tells_source;
  }
}

}  // namespace weir::routines
