#include "pipeline/stages/fitting/shared_items.hpp"

#include "pipeline/stages/fitting/sampling.hpp"

namespace imk {

SharedItems::SharedItems(const Workspace& workspace, const Encoder& encoder, const Indices& images,
                         const Indices& features, Holders holders)
    : parts_(workspace.job.world.nodes()) {
  Job& job = workspace.job;
  const auto timer = job.time("select");
  const FeatureStore& store = workspace.store;
  const Contents contents = workspace.contents(images);
  const auto batches = store.batches(contents);
  Tasks tasks = batch_tasks("selecting", batches);
  tasks.nodes = deal_to_nodes(job, tasks.costs, parts_.size());
  for (std::size_t batch = 0; batch < batches.size(); ++batch) {
    Indices& part = parts_[tasks.nodes[batch]];
    part.insert(part.end(), batches[batch].begin(), batches[batch].end());
  }

  // Each node's items lie together, so that one all-gather completes them.
  std::vector places(store.feature_count(), std::vector<Range>(images.size()));
  Indices starts{0};
  for (std::size_t node = 0; node < parts_.size(); ++node) {
    std::size_t& end = starts.emplace_back(std::size_t{starts.back()});
    if (holders == Holders::kOwnNode && node != job.world.node()) continue;
    for (const std::size_t position : parts_[node]) {
      for (const std::size_t f : features) {
        places[f][position] = {end, end + encoder.item_floats(f, store.count(contents[position], f))};
        end = places[f][position].last;
      }
    }
  }
  memory_ = std::make_unique<mpi::SharedArray<float>>(job.world, starts.back());
  const auto item = [&](const Range& place) { return memory_->values().subspan(place.first, place.size()); };
  for (const auto& of_feature : places) {
    Items& items = views_.features.emplace_back();
    items.reserve(images.size());
    for (const Range& place : of_feature) items.emplace_back(item(place));
  }

  run_tasks(job, tasks, [&](std::size_t batch) {
    store.read(contents, batches[batch], [&](std::size_t position, const StoredImage& image) {
      for (const std::size_t f : features) encoder.encode(image, f, item(places[f][position]));
    });
  });
  holders == Holders::kEveryNode ? memory_->merge(starts) : memory_->publish();
}

}  // namespace imk
