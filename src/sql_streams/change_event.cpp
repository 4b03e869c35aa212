#include "sql_streams/change_event.hpp"

#include "sql_streams/json_members.hpp"

namespace weir::sql_streams {

namespace json = schema::json;

Operation operation_named(ByteView letter) {
  const bool is_known = letter.size() == 1 && ByteView("crudt").contains(letter.front());
  return is_known ? static_cast<Operation>(letter.front()) : Operation::none;
}

std::expected<Change, ByteView> ChangeParser::parse(ByteView value, bool is_suspect) {
  // The checker learns the events' shape as they are added, which makes it fast.
  if (is_suspect && !checker_.add(value, {})) {
    return std::unexpected(checker_.fault(value).value_or(unknown_operation));
  }
  const ByteView text = json::trim(value);
  if (text == "null") return Change();
  Members members = members_of(text);
  if (members.op.empty() && members.payload == "null") return Change();
  if (members.op.empty() && members.payload.starts_with('{')) members = members_of(members.payload);
  if (!members.op.starts_with('"')) return std::unexpected(unknown_operation);

  Change change{
      operation_named(json::read_string(members.op.begin(), members.op.end(), scratch_).text)};
  if (change.op == Operation::none) return std::unexpected(unknown_operation);
  if (members.before.starts_with('{')) change.before = members.before;
  if (members.after.starts_with('{')) {
    change.after = members.after;
  } else if (change.op != Operation::remove && change.op != Operation::truncate) {
    return std::unexpected("the change event's after is not an object");
  }
  return change;
}

ChangeParser::Members ChangeParser::members_of(ByteView object) {
  Members members;
  for_each_member(object, scratch_, [&](const JsonMember& member) {
    if (member.key == "op") members.op = member.value;
    if (member.key == "before") members.before = member.value;
    if (member.key == "after") members.after = member.value;
    if (member.key == "payload") members.payload = member.value;
  });
  return members;
}

}  // namespace weir::sql_streams
