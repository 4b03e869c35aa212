#include "pgwire/conversation.hpp"

#include <vector>

#include "pgwire/messages.hpp"

namespace weir::pgwire {
namespace {

using sql::Condition;
using sql::Outcome;

/// Each suspended portal keeps a query running.
constexpr size_t max_portals = 64;

constexpr std::string_view known_messages = "QPBDECHSFXdcf";
/// After these the client waits to be told that the server is ready.
constexpr std::string_view request_endings = "QSF";

/// As in PostgreSQL, only the first 63 bytes of a name count.
std::string read_name(Reader& reader) { return std::string(reader.string().substr(0, 63)); }

Outcome<std::vector<Format>> read_formats(Reader& reader) {
  std::vector<Format> formats(reader.count(sizeof(int16_t)));
  for (Format& format : formats) {
    format = static_cast<Format>(reader.integer<int16_t>());
    if (format != Format::text && format != Format::binary) {
      return refuse(Condition::invalid_parameter_value, "unsupported format code: {}",
                    std::to_underlying(format));
    }
  }
  return formats;
}

/// A parameter keeps the OID that the client declared, as several can stand for one type.
WireType parameter_type(const sql::PreparedStatement& statement, size_t index) {
  const uint32_t oid = index < statement.declared_oids.size() ? statement.declared_oids[index] : 0;
  return declared_type(oid)->value_or(wire_type(statement.parameter_types[index]));
}

Outcome<std::vector<sql::Argument>> read_arguments(Reader& reader,
                                                   const sql::PreparedStatement& statement) {
  WEIR_LET(formats, read_formats(reader));
  std::vector<sql::Argument> arguments(reader.count(sizeof(int32_t)));
  if (arguments.size() != statement.parameter_types.size() ||
      (formats.size() > 1 && formats.size() != arguments.size())) {
    return refuse(
        Condition::protocol_violation,
        "bind message supplies {} parameters in {} formats, but the statement requires {}",
        arguments.size(), formats.size(), statement.parameter_types.size());
  }
  for (size_t index = 0; index < arguments.size(); ++index) {
    const auto length = reader.integer<int32_t>();
    if (length == -1) continue;
    WEIR_LET(argument, decode_argument(parameter_type(statement, index), format_at(formats, index),
                                       reader.bytes(static_cast<uint32_t>(length))));
    arguments[index] = std::move(argument);
  }
  return arguments;
}

/// What a Describe or a Close message is about.
struct Target {
  bool is_portal;
  std::string name;
};

Outcome<Target> read_target(Reader& reader) {
  const auto kind = reader.integer<char>();
  Target target{kind == 'P', read_name(reader)};
  WEIR_TRY(reader.finish());
  if (kind == 'P' || kind == 'S') return target;
  return refuse(Condition::protocol_violation, "invalid message subtype {}", int{kind});
}

}  // namespace

Outcome<void> Conversation::run() {
  announce_ready();
  bool is_skipping_to_sync = false;
  while (true) {
    const bool was_idle = !channel_.has_buffered_input();
    WEIR_TRY(await_client());
    WEIR_LET(message, channel_.read_message());
    if (!known_messages.contains(message.type)) {
      return refuse(Condition::protocol_violation, "invalid frontend message type {}",
                    int{message.type});
    }
    if (message.type == 'X') return {};
    if (is_skipping_to_sync && message.type != 'S') continue;
    // A cancel that came while nothing ran was not meant for what comes next.
    if (was_idle) session_.forget_cancel();

    const Outcome<void> handled =
        message.body.and_then([&](ByteView body) { return handle(message.type, Reader(body)); });
    if (!handled) report(handled.error());
    const bool ends_request = request_endings.contains(message.type);
    is_skipping_to_sync = !handled && !ends_request;
    if (ends_request) announce_ready();
    if (session_.take_cursors_closed()) portals_.clear();
    // A client may be waiting on a Flush that is about to be skipped.
    is_skipping_to_sync ? channel_.flush() : channel_.flush_if_full();
  }
}

Outcome<void> Conversation::await_client() {
  if (session_.status() == sql::TransactionStatus::idle) return {};
  const std::chrono::milliseconds timeout = session_.settings().idle_in_transaction_timeout();
  if (timeout.count() == 0 || channel_.await_input(timeout)) return {};
  return refuse(Condition::idle_in_transaction_session_timeout,
                "terminating connection due to idle-in-transaction timeout");
}

void Conversation::report(const sql::Failure& failure) {
  session_.forget_cancel();
  session_.fail();
  for (const sql::Failure& notice : session_.take_notices()) write_notice(output_, notice);
  write_error(output_, "ERROR", failure);
}

Outcome<void> Conversation::handle(char type, Reader reader) {
  switch (type) {
    case 'Q':
      return simple_query(reader);
    case 'P':
      return parse(reader);
    case 'B':
      return bind(reader);
    case 'D':
      return describe(reader);
    case 'E':
      return execute(reader);
    case 'C':
      return close(reader);
    case 'H':
      channel_.flush();
      return reader.finish();
    case 'S':
      return reader.finish();
    case 'F':
      return refuse(Condition::feature_not_supported, "function call messages are not supported");
    default:
      // The protocol says to ignore what a client still sends of a COPY that was refused.
      return {};
  }
}

Outcome<void> Conversation::simple_query(Reader& reader) {
  const std::string_view text = reader.string();
  WEIR_TRY(reader.finish());
  session_.deallocate("");
  portals_.erase("");
  WEIR_LET(statements, session_.parse(text));
  if (statements.empty()) output_.message('I');
  for (const sql::StatementHandle& statement : statements) {
    session_.expect_end(statement == statements.back());
    WEIR_LET(portal, Portal::bind(session_, statement, {}, std::nullopt));
    if (portal->has_rows()) portal->describe(output_);
    WEIR_TRY(portal->execute(channel_, 0, statement == statements.back()));
    channel_.flush_if_full();
  }
  return {};
}

Outcome<void> Conversation::parse(Reader& reader) {
  const std::string name = read_name(reader);
  const std::string_view text = reader.string();
  std::vector<uint32_t> oids(reader.count(sizeof(uint32_t)));
  std::vector<std::optional<sql::Type>> types;
  for (uint32_t& oid : oids) {
    oid = reader.integer<uint32_t>();
    WEIR_LET(declared, declared_type(oid));
    types.push_back(declared.transform([](const WireType& wire) { return wire.type; }));
  }
  WEIR_TRY(reader.finish());
  WEIR_LET(statement, session_.prepare(name, text, std::move(types)));
  statement->declared_oids = std::move(oids);
  output_.message('1');
  return {};
}

Outcome<void> Conversation::bind(Reader& reader) {
  const std::string name = read_name(reader);
  WEIR_LET(statement, session_.find_prepared(read_name(reader)));
  WEIR_LET(arguments, read_arguments(reader, *statement));
  WEIR_LET(formats, read_formats(reader));
  WEIR_TRY(reader.finish());
  if (name.empty()) portals_.erase(name);
  if (portals_.contains(name)) {
    return refuse(Condition::duplicate_cursor, R"(portal "{}" already exists)", name);
  }
  if (portals_.size() == max_portals) {
    return refuse(Condition::program_limit_exceeded, "a session can have {} portals; close some",
                  max_portals);
  }
  session_.expect_end(channel_.has_sync_after(1));
  WEIR_LET(portal, Portal::bind(session_, statement, std::move(arguments), std::move(formats)));
  portals_.emplace(name, std::move(portal));
  output_.message('2');
  return {};
}

Outcome<void> Conversation::describe(Reader& reader) {
  WEIR_LET(target, read_target(reader));
  if (target.is_portal) {
    WEIR_LET(portal, find_portal(target.name));
    portal->describe(output_);
    return {};
  }
  WEIR_LET(statement, session_.find_prepared(target.name));
  WEIR_TRY(session_.describe(*statement));
  output_.message('t', [&] {
    output_.put(static_cast<uint16_t>(statement->parameter_types.size()));
    for (size_t index = 0; index < statement->parameter_types.size(); ++index) {
      output_.put(parameter_type(*statement, index).oid);
    }
  });
  if (statement->columns) {
    write_row_description(output_, *statement->columns, {});
  } else {
    output_.message('n');
  }
  return {};
}

Outcome<void> Conversation::execute(Reader& reader) {
  const std::string name = read_name(reader);
  const auto max_rows = reader.integer<int32_t>();
  WEIR_TRY(reader.finish());
  WEIR_LET(portal, find_portal(name));
  session_.expect_end(channel_.has_sync_after(0));
  return portal->execute(channel_, std::max(max_rows, 0));
}

Outcome<void> Conversation::close(Reader& reader) {
  WEIR_LET(target, read_target(reader));
  if (target.is_portal) {
    // Closing what does not exist is no error.
    if (portals_.erase(target.name) == 0) std::ignore = session_.cursors().close(target.name);
  } else {
    session_.deallocate(target.name);
  }
  output_.message('3');
  return {};
}

Outcome<std::shared_ptr<Portal>> Conversation::find_portal(const std::string& name) const {
  if (const auto found = portals_.find(name); found != portals_.end()) return found->second;
  // A cursor that DECLARE has made is a portal too.
  const auto rest =
      std::make_shared<sql::PreparedStatement>(sql::Fetch{.name = name, .count = SIZE_MAX});
  if (!session_.cursors().has(name)) {
    return refuse(Condition::invalid_cursor_name, R"(portal "{}" does not exist)", name);
  }
  return Portal::bind(session_, rest, {}, std::nullopt);
}

void Conversation::announce_ready() {
  if (const Outcome<void> committed = session_.end_request(); !committed) report(committed.error());
  write_settings(output_, session_.settings(), reported_settings_);
  reported_settings_ = session_.settings();
  const sql::TransactionStatus status = session_.status();
  output_.message('Z', [&] {
    output_.put(status == sql::TransactionStatus::idle   ? 'I'
                : status == sql::TransactionStatus::open ? 'T'
                                                         : 'E');
  });
  channel_.flush();
}

}  // namespace weir::pgwire
