#include "circuits/circuit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace weir::circuits {
namespace {

/// Fewer are not worth waking other threads for.
constexpr size_t least_shared_changes = 1024;

}  // namespace

std::string Plan::state_form() const {
  std::string form;
  for (size_t place = 0; place < nodes.size(); ++place) {
    if (!nodes[place].state_form.empty())
      form += fmt::format("{} {} {};", place, nodes[place].name, nodes[place].state_form);
  }
  return form + fmt::format("{} {} {}", result.key, has_key, is_append_only);
}

class Circuit::Result final : public Operator {
 public:
  Result(const Setup& setup, const Layout& layout) : Operator(setup), changes(part, layout, true) {}

  void push(size_t /*port*/, const Batch& batch) override { changes.add(batch); }
  void reset() override { changes.reset(); }

  Exchange changes;
};

Circuit::Circuit(std::shared_ptr<const Plan> plan, const Setup& setup)
    : plan_(std::move(plan)), operators_(plan_->nodes.size() + 1) {
  step.watermarks.assign(plan_->inputs.size(), no_time);
  for (state::Draft* draft : setup.drafts) {
    Part& part = parts_.emplace_back(setup.context, *draft, setup.memory, step);
    part.index = parts_.size() - 1;
    part.count = setup.drafts.size();
    part.lane = lane_of(setup.first_lane, part.index);
    part.usual_bytes = setup.usual_bytes / part.count;
    part.max_bytes = setup.max_bytes / part.count;
    part.poll = setup.poll;
    for (size_t place = 0; place < plan_->nodes.size(); ++place) {
      const Plan::Node& node = plan_->nodes[place];
      operators_[place].push_back(
          node.make({part, space_of(setup.first_space, place, 0), node.heading}));
      for (size_t port = 0; port < node.inputs.size(); ++port)
        operators_[node.inputs[port]].back()->consumers.emplace_back(operators_[place].back().get(),
                                                                     port);
    }
    operators_.back().push_back(std::make_unique<Result>(
        Operator::Setup{part, {}, plan_->nodes.back().heading}, plan_->result));
    operators_.end()[-2].back()->consumers.emplace_back(operators_.back().back().get(), 0);
  }
  for (const std::vector<OperatorPointer>& copies : operators_) {
    for (const OperatorPointer& copy : copies) {
      for (const OperatorPointer& peer : copies) copy->peers.push_back(peer.get());
    }
  }
}

void Circuit::push(size_t part, size_t input, const Batch& batch) {
  operators_[plan_->inputs[input].node.value()][part]->push(0, batch);
}

Changes Circuit::finish(const Crew& crew) {
  for (size_t place = 0; place < plan_->nodes.size(); ++place) {
    const std::vector<OperatorPointer>& copies = operators_[place];
    size_t pending = 0;
    for (const OperatorPointer& copy : copies) pending += copy->pending();
    if (pending == 0 && !plan_->nodes[place].acts_alone) continue;
    const bool is_behind = has_timers_left_ || std::ranges::any_of(parts_, &Part::has_deferred);
    for (Part& part : parts_) part.may_fire_timers = !is_behind;
    if (pending >= least_shared_changes) {
      crew(copies.size(), [&](size_t part) { copies[part]->finish(); });
    } else {
      for (const OperatorPointer& copy : copies) copy->finish();
    }
    has_timers_left_ = std::ranges::any_of(parts_, &Part::has_timers_left);
  }
  auto& result = static_cast<Result&>(*operators_.back().front());
  if (plan_->has_key || !plan_->is_append_only)
    return result.changes.gather(result, &Result::changes);
  Changes changes;
  for (Operator* peer : result.peers)
    changes = result.changes.append_from(static_cast<Result*>(peer)->changes);
  return changes;
}

Faults Circuit::faults() const {
  Faults all;
  for (const Part& part : parts_) {
    all.weight += part.faults.weight;
    for (const auto& [row, fault] : part.faults.rows)
      all.rows.try_emplace(row, fault.failure).first->second.weight += fault.weight;
  }
  return all;
}

size_t Circuit::held_bytes() const {
  size_t bytes = 0;
  for (const Part& part : parts_) bytes += part.held_bytes();
  return bytes;
}

void Circuit::reset() {
  for (const std::vector<OperatorPointer>& copies : operators_) {
    for (const OperatorPointer& copy : copies) copy->reset();
  }
  for (Part& part : parts_) part.end_step();
  has_timers_left_ = false;
}

uint64_t Circuit::emitted_count(size_t node) const {
  uint64_t count = 0;
  for (const OperatorPointer& copy : operators_[node]) count += copy->emitted_count;
  return count;
}

}  // namespace weir::circuits
