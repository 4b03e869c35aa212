// An input's first byte says what the rest is: a parameter, a value in text, or the data of a COPY.
// Its second byte picks the parameter's type, or the size of the COPY's messages.
#include <array>
#include <tuple>

#include "dialect/pg_types.hpp"
#include "dialect/text_input.hpp"
#include "fuzz/harness.hpp"
#include "pgwire/output.hpp"
#include "pgwire/types.hpp"
#include "sql/copy_rows.hpp"

namespace weir::fuzz {
namespace {

using namespace std::string_literals;
using CopyFormat = sql::CopyOptions::Format;

enum Subject : char {
  binary_scalar,
  binary_array,
  text_value,
  copy_text,
  copy_csv,
  copy_escaped_csv,
  copy_binary,
  copy_json,
  subject_count,
};

void try_parameter(uint32_t oid, pgwire::Format format, ByteView bytes) {
  const auto type = pgwire::declared_type(oid);
  if (type && *type) std::ignore = pgwire::decode_argument(**type, format, bytes);
}

void try_text(ByteView text) {
  if (sql::is_array_literal(text)) std::ignore = sql::split_array(text);
  std::ignore = sql::parse_boolean(text);
  std::ignore = sql::parse_bytea(text);
  std::ignore = sql::respell_moment(text);
  std::ignore = sql::respell_interval(text);
}

bool read_rows(const sql::CopyOptions& options, sql::CopyBlock block, std::string& rows) {
  sql::CopyRowReader reader(options, block);
  std::array<sql::CopyField, 2> fields;
  while (reader.has_more()) {
    if (!reader.read(fields)) return false;
    for (const sql::CopyField& field : fields) {
      rows.append(field.is_null ? "null" : std::to_string(field.text.size()).append(field.text));
    }
  }
  return true;
}

/// All the fields, unless the data is refused.
std::optional<std::string> read_copy(const sql::CopyOptions& options, ByteView data,
                                     size_t message_bytes) {
  sql::CopySplitter splitter(options, mib);
  std::string rows;
  for (size_t sent = 0; sent < data.size(); sent += message_bytes) {
    if (!splitter.add(data.substr(sent, message_bytes)) ||
        !read_rows(options, splitter.take(), rows)) {
      return std::nullopt;
    }
  }
  if (!splitter.finish() || !read_rows(options, splitter.take(), rows)) return std::nullopt;
  return rows;
}

sql::CopyOptions options_for(Subject subject) {
  if (subject == copy_text) return {};
  if (subject == copy_binary) return {.format = CopyFormat::binary};
  if (subject == copy_json) return {.format = CopyFormat::json};
  return {.format = CopyFormat::csv,
          .delimiter = ',',
          .escape = subject == copy_csv ? '"' : '\\',
          .null = ""};
}

}  // namespace

std::vector<Bytes> make_seeds() {
  std::vector<Bytes> seeds;
  const auto add = [&](Subject subject, size_t choice, ByteView rest) {
    seeds.push_back(Bytes{subject, static_cast<char>(choice)}.append(rest));
  };
  for (size_t index = 0; const sql::PgType& type : sql::pg_types()) {
    const Bytes numeric = "\0\2\0\0\0\0\0\2\0\1\x13\x88"s;
    const Bytes value = type.bytes > 0 ? Bytes(type.bytes, '\0') : numeric;
    add(binary_scalar, index, value);
    pgwire::Output array;
    for (const uint32_t word : {1U, 1U, type.oid, 2U, 1U, ~0U}) array.put(word);
    array.put(static_cast<uint32_t>(value.size()));
    add(binary_array, index++, Bytes(array.view()) + value);
  }
  for (const ByteView text :
       {R"({1,NULL,"a \"b",{c}})", "\\x00ff", "a\\001\\\\", "yes", "0044-03-15 12:00+01:30 BC",
        "P1Y2M3DT4H5M6.5S", "1-2 3 -4:05:06.7", "@ 1.5 years 2 mons ago"}) {
    add(text_value, 0, text);
  }
  add(copy_text, 3,
      "\xEF\xBB\xBF"
      "a\\tb\t\\N\r\n\\x41\\101\\\n\tz\n\\.\n");
  add(copy_csv, 3, "a,\"b\"\"\nc\"\r\n,\"\"\n\\.\n");
  add(copy_escaped_csv, 3, "\"a\\\"\\\\\",b\n");
  add(copy_binary, 3,
      Bytes(sql::binary_copy_signature) +
          "\0\0\0\0\0\0\0\1x\0\2\0\0\0\1a\xFF\xFF\xFF\xFF\xFF\xFF"s);
  add(copy_json, 3, "key\t{\"a\":\t1}\n");
  return seeds;
}

void try_input(ByteView input) {
  const auto subject = static_cast<Subject>(take_byte(input) % subject_count);
  const size_t choice = take_byte(input);
  const sql::PgType& type = sql::pg_types()[choice % sql::pg_types().size()];
  if (subject == binary_scalar) return try_parameter(type.oid, pgwire::Format::binary, input);
  if (subject == binary_array) return try_parameter(type.array_oid, pgwire::Format::binary, input);
  if (subject == text_value) {
    try_parameter(type.oid, pgwire::Format::text, input);
    return try_text(input);
  }
  // How a client cuts the data into messages must make no difference.
  const sql::CopyOptions options = options_for(subject);
  WEIR_ASSERT(read_copy(options, input, choice + 1) == read_copy(options, input, mib));
}

}  // namespace weir::fuzz
