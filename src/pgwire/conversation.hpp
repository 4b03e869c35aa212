#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "pgwire/channel.hpp"
#include "pgwire/portal.hpp"
#include "pgwire/reader.hpp"
#include "sql/session.hpp"

namespace weir::pgwire {

/// The simple and the extended query protocol for one client, on the calling thread.
class Conversation {
 public:
  Conversation(Channel& channel, sql::Session& session) : channel_(channel), session_(session) {}

  /// Returns when the client says goodbye, or with the reason why the connection cannot go on.
  [[nodiscard]] sql::Outcome<void> run();

 private:
  [[nodiscard]] sql::Outcome<void> await_client();
  void report(const sql::Failure& failure);
  [[nodiscard]] sql::Outcome<void> handle(char type, Reader reader);
  [[nodiscard]] sql::Outcome<void> simple_query(Reader& reader);
  [[nodiscard]] sql::Outcome<void> parse(Reader& reader);
  [[nodiscard]] sql::Outcome<void> bind(Reader& reader);
  [[nodiscard]] sql::Outcome<void> describe(Reader& reader);
  [[nodiscard]] sql::Outcome<void> execute(Reader& reader);
  [[nodiscard]] sql::Outcome<void> close(Reader& reader);
  [[nodiscard]] sql::Outcome<std::shared_ptr<Portal>> find_portal(const std::string& name) const;
  void announce_ready();

  Channel& channel_;
  Output& output_ = channel_.output();
  sql::Session& session_;
  std::map<std::string, std::shared_ptr<Portal>> portals_;
  std::optional<sql::Settings> reported_settings_;
};

}  // namespace weir::pgwire
