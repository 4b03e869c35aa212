#include "circuits/exact_sum.hpp"

#include <cmath>
#include <numeric>

#include "base/encoding.hpp"

namespace weir::circuits {
namespace {

constexpr double least_huge = 0x1p900;
constexpr double huge_scale = 0x1p-200;

}  // namespace

void ExactSum::grow(Expansion& expansion, double term) {
  size_t kept = 0;
  for (const double part : expansion) {
    const double sum = term + part;
    const double rounded_part = sum - term;
    const double error = (term - (sum - rounded_part)) + (part - rounded_part);
    if (error != 0) expansion[kept++] = error;
    term = sum;
  }
  expansion.resize(kept);
  if (term != 0) expansion.push_back(term);
}

void ExactSum::add(double term, int64_t weight) {
  if (!std::isfinite(term)) {
    odd_counts_[std::isnan(term) ? 0 : term > 0 ? 1 : 2] += weight;
    return;
  }
  const bool is_huge = std::abs(term) >= least_huge;
  Expansion& expansion = is_huge ? huge_ : usual_;
  if (is_huge) term *= huge_scale;
  const double product = term * static_cast<double>(weight);
  if (std::abs(weight) > 1) grow(expansion, std::fma(term, static_cast<double>(weight), -product));
  grow(expansion, product);
}

void ExactSum::add(const ExactSum& other) {
  for (const double part : other.usual_) grow(usual_, part);
  for (const double part : other.huge_) grow(huge_, part);
  for (size_t kind = 0; kind < odd_counts_.size(); ++kind)
    odd_counts_[kind] += other.odd_counts_[kind];
}

double ExactSum::value() const {
  const auto [nans, above, below] = odd_counts_;
  if (nans > 0 || (above > 0 && below > 0)) return NAN;
  if (above > 0 || below > 0) return above > 0 ? INFINITY : -INFINITY;
  const auto total = [](const Expansion& parts) {
    return std::accumulate(parts.begin(), parts.end(), 0.0);
  };
  return total(huge_) / huge_scale + total(usual_);
}

Bytes ExactSum::encode() const {
  Encoder encoder;
  encoder(odd_counts_[0], odd_counts_[1], odd_counts_[2]);
  for (const Expansion* expansion : {&usual_, &huge_}) {
    encoder(expansion->size());
    for (const double part : *expansion) encoder(std::bit_cast<uint64_t>(part));
  }
  return encoder.take();
}

ExactSum ExactSum::decode(ByteView stored) {
  ExactSum sum;
  Decoder decoder(stored);
  decoder(sum.odd_counts_[0], sum.odd_counts_[1], sum.odd_counts_[2]);
  for (Expansion* expansion : {&sum.usual_, &sum.huge_}) {
    size_t count = 0;
    for (decoder(count); count > 0 && decoder.ok(); --count) {
      uint64_t bits = 0;
      decoder(bits);
      expansion->push_back(std::bit_cast<double>(bits));
    }
  }
  return sum;
}

}  // namespace weir::circuits
