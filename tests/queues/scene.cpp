#include "queues/scene.hpp"

namespace weir::queues {

Scene::Scene(uint64_t seed) : machine(seed, 16 * mib) {
  start();
  configure("errors.deadletterqueue.topic.name", "dead");
  configure("share.delivery.count.limit", "3");
  const Code created = machine.runtime.await<Code>([&](Callback<Code> done) {
    groups->submit(group, [&, done = std::move(done)](auto& coordinator, Instant now) mutable {
      coordinator.create_share_group(now, group, std::move(done));
    });
  });
  WEIR_ASSERT(created == Code::none);
}

Scene::~Scene() { crash(); }

void Scene::start() {
  WEIR_ASSERT(machine.start());
  groups = groups::Service::open(*machine.streams).value();
  queues = Service::open(*machine.streams, *groups).value();
}

void Scene::crash() {
  queues->stop();
  groups->stop();
  machine.crash();
  queues.reset();
  groups.reset();
}

void Scene::configure(std::string name, std::string value) {
  const streams::Reconfiguration change{{{.setting = {std::move(name), std::move(value)}}}};
  const Status configured = machine.runtime.await<Status>([&](auto done) {
    machine.streams->configure_group({}, group.name, change, std::move(done));
  });
  WEIR_ASSERT(configured);
}

int64_t Scene::lag() {
  const auto partitions = machine.runtime.await<std::vector<Progress>>(
      [&](auto done) { queues->progress({}, group.name, std::move(done)); });
  int64_t total = 0;
  for (const Progress& progress : partitions) total += progress.lag;
  return total;
}

}  // namespace weir::queues
