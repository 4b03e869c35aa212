#include "protobuf/json_check.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

namespace weir::protobuf {
namespace {

class JsonChecker final : public nlohmann::json::json_sax_t {
 public:
  JsonChecker(size_t max_nesting, bool numbers_are_doubles)
      : depth_left_(max_nesting), numbers_are_doubles_(numbers_are_doubles) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool key(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_integer(int64_t value) override { return number(value); }
  bool number_unsigned(uint64_t value) override { return number(value); }
  bool number_float(double value, const std::string& text) override {
    if (!numbers_are_doubles_ || text.find_first_of(".eE") != std::string::npos) return true;
    char digits[320];
    const auto written =
        std::to_chars(digits, std::end(digits), value, std::chars_format::fixed, 0);
    return ByteView(digits, written.ptr) == text || stop(inexact);
  }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

  Problem problem = "is not valid JSON";

 private:
  static constexpr Problem inexact =
      "has an integer that a double, its only kind of number, rounds";

  bool number(__int128 value) {
    return !numbers_are_doubles_ || static_cast<__int128>(static_cast<double>(value)) == value ||
           stop(inexact);
  }
  bool enter() { return depth_left_-- > 0 || stop(too_deep); }
  bool leave() {
    ++depth_left_;
    return true;
  }
  bool stop(Problem found) {
    problem = found;
    return false;
  }

  size_t depth_left_;
  bool numbers_are_doubles_;
};

}  // namespace

Problem check_json(ByteView text, size_t max_nesting, bool numbers_are_doubles) {
  JsonChecker checker(max_nesting, numbers_are_doubles);
  // The parser would skip a byte order mark, and stop at a zero byte.
  if (text.starts_with('\xEF') || text.contains('\0')) return checker.problem;
  return nlohmann::json::sax_parse(text, &checker) ? nullptr : checker.problem;
}

}  // namespace weir::protobuf
