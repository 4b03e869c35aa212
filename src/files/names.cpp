#include "files/names.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utf8proc_wrapper.hpp>

namespace weir::files {
namespace {

constexpr auto system_columns = std::to_array<std::string_view>(
    {"_partition", "_offset", "_timestamp", "_key", "_value", "_headers", "_error"});

/// In small letters of any script, with accents composed.
std::string folded(std::string_view name) {
  using duckdb::Utf8Proc;
  if (std::ranges::all_of(name, absl::ascii_isascii)) return absl::AsciiStrToLower(name);
  if (!Utf8Proc::IsValid(name.data(), name.size())) return std::string(name);
  const std::unique_ptr<char, void (*)(void*)> composed(
      Utf8Proc::Normalize(std::string(name).c_str(), name.size()), std::free);
  std::string small;
  int size = 0;
  for (const char* next = composed.get(); *next != '\0'; next += size) {
    std::array<char, 4> letter{};
    int letter_size = 0;
    Utf8Proc::CodepointToUtf8(Utf8Proc::CodepointToLower(Utf8Proc::UTF8ToCodepoint(next, size)),
                              letter_size, letter.data());
    small.append(letter.data(), letter_size);
  }
  return small;
}

std::array<std::string, 3> spellings_of(std::string_view name) {
  std::array<std::string, 3> spellings{std::string(name), folded(name)};
  spellings[2] = spellings[1];
  std::erase_if(spellings[2], [](char letter) { return std::string_view(" -_").contains(letter); });
  return spellings;
}

}  // namespace

bool is_system_column(std::string_view name) {
  return std::ranges::contains(system_columns, absl::AsciiStrToLower(name));
}

std::vector<std::string> distinct_names(std::span<const std::string> names) {
  absl::flat_hash_set<std::string> written;
  for (const std::string& name : names) written.insert(folded(name));
  absl::flat_hash_set<std::string> taken(system_columns.begin(), system_columns.end());
  absl::flat_hash_map<std::string, int> copies;
  std::vector<std::string> distinct;
  for (const std::string& name : names) {
    std::string stem = name.empty() ? fmt::format("column{}", distinct.size() + 1) : name;
    std::ranges::replace_if(stem, absl::ascii_iscntrl, ' ');
    std::string chosen = stem;
    // A name that is made up must not take one that a later column has.
    while (taken.contains(folded(chosen)) || (chosen != name && written.contains(folded(chosen)))) {
      chosen = fmt::format("{}_{}", stem, 2 + copies[folded(stem)]++);
    }
    taken.insert(folded(chosen));
    distinct.push_back(std::move(chosen));
  }
  return distinct;
}

ColumnIndex::ColumnIndex(std::span<const Column> columns) {
  for (const Column& column : columns) add(column.name);
}

void ColumnIndex::add(std::string_view name) {
  for (auto&& [places, spelling] : std::views::zip(places_, spellings_of(name))) {
    const auto [entry, is_new] = places.emplace(spelling, count_);
    if (!is_new) entry->second.reset();
  }
  ++count_;
}

std::optional<size_t> ColumnIndex::find(std::string_view name) const {
  return find_within(name, 3);
}

std::optional<size_t> ColumnIndex::find_in_any_case(std::string_view name) const {
  return find_within(name, 2);
}

std::optional<size_t> ColumnIndex::find_within(std::string_view name, size_t ways) const {
  const std::array<std::string, 3> spellings = spellings_of(name);
  for (size_t way = 0; way < ways; ++way) {
    const auto found = places_[way].find(spellings[way]);
    if (found != places_[way].end()) return found->second;
  }
  return std::nullopt;
}

std::string list_names(std::span<const Column> columns) {
  constexpr size_t most = 20;
  std::string list;
  for (const Column& column : columns | std::views::take(most)) {
    list += (list.empty() ? "" : ", ") + column.name;
  }
  return columns.size() > most ? fmt::format("{} and {} more", list, columns.size() - most) : list;
}

std::string excerpt(std::string_view text) {
  constexpr size_t most = 60;
  return fmt::format("'{:.{}}{}'", text, most, text.size() > most ? "..." : "");
}

}  // namespace weir::files
