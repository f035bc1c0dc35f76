#include "pipeline/gram/replicated_encodings.hpp"

namespace imk {

ReplicatedEncodings::ReplicatedEncodings(const Workspace& workspace, const Encoder& encoder, Images images,
                                         const Indices& features) {
  Job& job = workspace.job;
  std::vector<Indices> parts(job.world.nodes());
  const auto timer = job.time("select");
  const FeatureStore& store = workspace.store;
  const Batches batches = store.batches(job.world, images);
  Tasks tasks = batches.tasks("selecting");
  tasks.nodes = assign_to_nodes(job, tasks.costs, parts.size());
  for (std::size_t batch = 0; batch < batches.ranges.size(); ++batch) {
    Indices& part = parts[tasks.nodes[batch]];
    part.insert(part.end(), batches[batch].begin(), batches[batch].end());
  }

  // Each node's encodings lie together, so that one all-gather completes them.
  std::vector places(encoder.size(), std::vector<Range>(images.size()));
  Indices starts{0};
  for (const Indices& part : parts) {
    std::size_t end = starts.back();
    for (const std::size_t position : part) {
      for (const std::size_t f : features) {
        const std::size_t floats = encoder.encoding_floats(f, store.count(images[position], encoder.stored_type_of(f)));
        places[f][position] = {end, end + floats};
        end += floats;
      }
    }
    starts.push_back(end);
  }
  memory_ = std::make_unique<mpi::SharedArray<float>>(job.world, starts.back());
  const auto encoding = [&](const Range& place) { return memory_->values().subspan(place.first, place.size()); };
  for (const auto& of_feature : places) {
    Encodings& encodings = views_.features.emplace_back();
    encodings.reserve(images.size());
    for (const Range& place : of_feature) encodings.emplace_back(encoding(place));
  }

  run_tasks(job, tasks, [&](std::size_t batch) {
    store.read(images, batches[batch], [&](std::size_t position, const StoredImage& image) {
      encoder.encode(image, features, [&](std::size_t f) { return encoding(places[f][position]); });
    });
  });
  memory_->merge(starts);
}

}  // namespace imk
