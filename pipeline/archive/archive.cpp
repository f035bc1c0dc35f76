#include "pipeline/archive/archive.hpp"

#include "pipeline/ingest/extract.hpp"

namespace imk {

Archive::Archive(Job& ranks, const io::Entries& local, FeatureStore stored)
    : job(ranks),
      examples(local),
      store(std::move(stored)),
      list(job, examples, first_indices(examples.size())),
      chunks(chunks_for_labelling(list, store.describer())) {}

io::Shard Archive::load(std::span<const io::Entry> entries) const {
  io::Shard shard = store.describer().empty_shard();
  Indices waiting;  // consecutive images are read together
  for (const io::Entry& entry : entries) {
    if (entry.problem.empty()) {
      waiting.push_back(entry.number);
      shard.contents.push_back(entry.content);
      shard.reasons.emplace_back();
      continue;
    }
    store.append_to(shard, std::exchange(waiting, {}));
    append_image(shard, entry.content, {std::vector<DescriptorSet>(shard.features.size()), entry.problem});
  }
  store.append_to(shard, waiting);
  return shard;
}

}  // namespace imk
