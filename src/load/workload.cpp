#include "load/workload.hpp"

#include <absl/time/civil_time.h>
#include <fmt/format.h>

#include <cmath>
#include <iterator>
#include <utility>

namespace weir::load {
namespace {

constexpr std::array kinds = {"view", "click", "search", "add_to_cart", "purchase", "refund"};
constexpr std::array countries = {"US", "IN", "BR", "DE", "JP", "GB", "FR", "ID", "MX", "CA",
                                  "ES", "KR", "IT", "NL", "AU", "PL", "NG", "SE", "AR", "NZ"};

}  // namespace

Workload::Workload(WorkloadOptions options)
    : options_(options),
      random_(options.seed),
      skew_(1.5 + static_cast<double>(below(250)) / 100),
      longest_slug_bytes_(24 + below(32)) {
  // Not std::shuffle, whose results differ between standard libraries.
  for (FieldOrder& order : orders_) {
    for (size_t index = 0; index < order.size(); ++index) {
      order[index] = static_cast<Field>(index);
      std::swap(order[index], order[below(index + 1)]);
    }
  }
}

ByteView Workload::next() {
  value_.clear();
  if (options_.shape == Shape::text) {
    append_text(options_.record_bytes);
    return value_;
  }
  for (const Field field : orders_[below(10) > 0 ? 0 : below(orders_.size())]) {
    value_ += value_.empty() ? '{' : ',';
    append_field(field);
  }
  ++event_id_;
  return value_ += '}';
}

uint64_t Workload::skewed(uint64_t bound) {
  const double uniform = static_cast<double>(random_() >> 11) * 0x1p-53;
  return static_cast<uint64_t>(std::pow(uniform, skew_) * static_cast<double>(bound)) % bound;
}

void Workload::append_text(size_t bytes) {
  constexpr ByteView alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
  uint64_t bits = 0;
  for (size_t index = 0; index < bytes; ++index, bits >>= 6) {
    if (index % 10 == 0) bits = random_();
    value_ += alphabet[bits % alphabet.size()];
  }
}

void Workload::append_field(Field field) {
  const auto out = std::back_inserter(value_);
  switch (field) {
    case Field::event_id:
      fmt::format_to(out, R"("event_id":{})", event_id_);
      break;
    case Field::user_id:
      fmt::format_to(out, R"("user_id":{})", skewed(1'000'000));
      break;
    case Field::kind:
      fmt::format_to(out, R"("kind":"{}")", kinds[skewed(kinds.size())]);
      break;
    case Field::country:
      fmt::format_to(out, R"("country":"{}")", countries[skewed(countries.size())]);
      break;
    case Field::url:
      fmt::format_to(out, R"("url":"https://shop.example.com/items/{}/)", skewed(50'000));
      append_text(1 + below(longest_slug_bytes_));
      value_ += '"';
      break;
    case Field::price: {
      const uint64_t cents = 1 + skewed(100'000);
      fmt::format_to(out, R"("price":{}.{:02})", cents / 100, cents % 100);
      break;
    }
    case Field::is_mobile:
      fmt::format_to(out, R"("is_mobile":{})", below(3) > 0);
      break;
    case Field::ts: {
      const int64_t milliseconds = event_id_ * 10 + static_cast<int64_t>(below(2'000));
      const absl::CivilSecond time = absl::CivilSecond(2026) + milliseconds / 1'000;
      fmt::format_to(out, R"("ts":"{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z")", time.year(),
                     time.month(), time.day(), time.hour(), time.minute(), time.second(),
                     milliseconds % 1'000);
      break;
    }
  }
}

}  // namespace weir::load
