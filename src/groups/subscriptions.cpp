#include "groups/subscriptions.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <ranges>

namespace weir::groups {

namespace {

/// Of two entries for a stream that grew in between, the larger stays.
void sort_and_merge(Sources& sources) {
  std::ranges::sort(sources, std::greater());
  sources.erase(std::ranges::unique(sources, {}, &Source::stream).begin(), sources.end());
  std::ranges::reverse(sources);
}

size_t count_partitions(const Sources& sources) {
  size_t count = 0;
  for (const Source& source : sources) count += source.partition_count;
  return count;
}

/// What every match begins with, which spares looking at the other streams.
std::string fixed_prefix(const RE2& pattern) {
  constexpr int longest = 64;
  std::string least;
  std::string greatest;
  if (!pattern.PossibleMatchRange(&least, &greatest, longest)) return {};
  return {least.begin(), std::ranges::mismatch(least, greatest).in1};
}

std::unexpected<Refusal> bad_pattern(ByteView reason) {
  constexpr size_t longest = 200;
  return std::unexpected(
      Refusal{Code::invalid_regular_expression,
              fmt::format("the subscription's pattern is not valid in RE2's syntax: {}",
                          reason.substr(0, longest))});
}

}  // namespace

size_t size_of(const Subscription& subscription) {
  size_t bytes = subscription.pattern.size();
  for (const std::string& name : subscription.names) bytes += sizeof(std::string) + name.size();
  return bytes;
}

std::vector<StreamHandle> Subscriptions::list(ByteView prefix, const Ids& candidates) const {
  if (!candidates) return directory_.list(tenant_, prefix);
  std::vector<StreamHandle> streams;
  for (const StreamId id : *candidates) {
    if (StreamHandle stream = directory_.find(tenant_, id)) streams.push_back(std::move(stream));
  }
  return streams;
}

std::expected<Sources, Refusal> Subscriptions::match(const Subscription& subscription,
                                                     const Ids& candidates) const {
  Sources sources;
  for (const std::string& name : subscription.names) {
    if (const StreamHandle stream = directory_.find(tenant_, name)) {
      sources.emplace_back(stream->id, stream->partition_count());
    }
  }
  if (subscription.pattern.size() > max_pattern_bytes) return bad_pattern("it is over 32 KiB");
  if (!subscription.pattern.empty()) {
    RE2::Options options(RE2::Quiet);
    options.set_never_capture(true);
    options.set_max_mem(2 * mib);
    const RE2 pattern(subscription.pattern, options);
    if (!pattern.ok()) return bad_pattern(pattern.error());
    for (const StreamHandle& stream : list(fixed_prefix(pattern), candidates)) {
      if (RE2::FullMatch(stream->name, pattern))
        sources.emplace_back(stream->id, stream->partition_count());
    }
  }
  sort_and_merge(sources);
  return sources;
}

std::expected<const Sources*, Refusal> Subscriptions::add(const Subscription& subscription) {
  auto place = shared_.find(subscription);
  const bool is_new = place == shared_.end();
  if (is_new) {
    if (shared_.empty()) version_ = directory_.version();
    auto sources = match(subscription);
    if (!sources) return std::unexpected(std::move(sources.error()));
    place = shared_.emplace(subscription, Shared{0, std::move(*sources)}).first;
    bytes_ += bytes_of(subscription, place->second);
  }
  ++place->second.members;
  if (is_new ? is_within_limits() : count_matches() <= max_matches) return &place->second.sources;
  remove(subscription);
  return std::unexpected(Refusal{
      Code::group_max_size_reached,
      fmt::format(
          "a group may subscribe to {} partitions, with {} patterns, and members that subscribe "
          "unalike to {} streams between them; divide the streams among several groups",
          max_partitions, max_patterns, max_matches)});
}

const Sources* Subscriptions::restore(const Subscription& subscription, const Partitions& held) {
  Shared& shared = shared_[subscription];
  ++shared.members;
  for (const auto& [stream, partition] : held)
    shared.sources.emplace_back(stream, partition.value + 1);
  return &shared.sources;
}

void Subscriptions::remove(const Subscription& subscription) {
  const auto known = shared_.find(subscription);
  if (--known->second.members > 0) return;
  bytes_ -= bytes_of(subscription, known->second);
  shared_.erase(known);
}

Subscriptions::Change Subscriptions::refresh(bool may_grow) {
  const uint64_t version = directory_.version();
  if (version == version_ && !(awaits_memory_ && may_grow)) return Change::none;
  // Trying a pattern on every stream, each time that one is created, would stall all the groups.
  const Ids edited = version_ && !is_behind_ ? directory_.edited_after(*version_) : std::nullopt;
  if (!std::exchange(version_, version)) {
    for (Shared& restored : shared_ | std::views::values) {
      sort_and_merge(restored.sources);
      restored.sources.shrink_to_fit();
    }
  }
  const size_t old_partitions = count_partitions(all());
  std::vector<std::pair<Sources*, Sources>> replaced;
  size_t matches = 0;
  for (auto& [subscription, shared] : shared_) {
    Ids candidates = subscription.pattern.empty() ? std::nullopt : edited;
    if (candidates) {
      for (const Source& source : shared.sources) candidates->push_back(source.stream);
    }
    Sources sources = match(subscription, candidates).value_or(Sources());
    matches += sources.size();
    if (sources != shared.sources)
      replaced.emplace_back(&shared.sources, std::exchange(shared.sources, std::move(sources)));
    if (matches > max_matches) break;
  }
  awaits_memory_ = !may_grow && count_partitions(all()) > old_partitions;
  Change change = replaced.empty() ? Change::none : Change::some;
  is_behind_ = awaits_memory_ || matches > max_matches || !is_within_limits();
  if (is_behind_) {
    for (auto& [place, old] : replaced) *place = std::move(old);
    drop_deleted();
    change = Change::too_large;
  }
  bytes_ = 0;
  for (const auto& [subscription, shared] : shared_) bytes_ += bytes_of(subscription, shared);
  return change;
}

void Subscriptions::drop_deleted() {
  for (Shared& shared : shared_ | std::views::values) {
    std::erase_if(shared.sources, [this](const Source& source) {
      return !directory_.find(tenant_, source.stream);
    });
  }
}

Sources Subscriptions::all() const {
  Sources all;
  for (const Shared& shared : shared_ | std::views::values) {
    all.insert(all.end(), shared.sources.begin(), shared.sources.end());
  }
  sort_and_merge(all);
  return all;
}

size_t Subscriptions::count_matches() const {
  size_t matches = 0;
  for (const Shared& shared : shared_ | std::views::values) {
    matches += shared.sources.size() * (shared_.size() > few_subscriptions ? shared.members : 1);
  }
  return matches;
}

bool Subscriptions::is_within_limits() const {
  const auto has_pattern = [](const auto& entry) { return !entry.first.pattern.empty(); };
  return std::cmp_less_equal(std::ranges::count_if(shared_, has_pattern), max_patterns) &&
         count_matches() <= max_matches && count_partitions(all()) <= max_partitions;
}

size_t Subscriptions::bytes_of(const Subscription& subscription, const Shared& shared) {
  return sizeof shared + size_of(subscription) + shared.sources.size() * sizeof(Source);
}

}  // namespace weir::groups
