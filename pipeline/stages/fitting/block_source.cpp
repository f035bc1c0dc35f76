#include "pipeline/stages/fitting/block_source.hpp"

#include <algorithm>

#include "pipeline/stages/fitting/sampling.hpp"

namespace imk {

namespace {

constexpr std::size_t kNotHeld = SIZE_MAX;
// A batch meets all support vectors at once, so larger ones are cheaper; more of them balance better.
constexpr std::size_t kSmallestBatch = 48, kLargestBatch = 160, kWantedBatches = 512, kLeastBatches = 8;

}  // namespace

std::size_t stream_batch_size(std::size_t images) {
  const std::size_t size = std::clamp(images / kWantedBatches, kSmallestBatch, kLargestBatch);
  return std::clamp<std::size_t>(divide_up(images, kLeastBatches), 1, size);
}

double largest_stream_batch(const Workload& work) {
  return static_cast<double>(stream_batch_size(whole(work.images))) + work.images_per_shard();
}

BlockSource::BlockSource(const Workspace& workspace, Encoder encoder, io::Key key, Journal& journal)
    : workspace_(workspace), encoder_(std::move(encoder)), key_(key), journal_(journal) {}

io::Key BlockSource::key(const Indices& images, const KernelTerms& terms) const {
  return key_.with(workspace_.contents(images), key_of(terms));
}

Encoded BlockSource::gather(const Indices& images, const Indices& features) {
  const auto missing = [&](std::size_t image) { return held_positions_[image] == kNotHeld; };
  const bool features_held =
      std::includes(held_features_.begin(), held_features_.end(), features.begin(), features.end());
  if (!held_ || !features_held || std::any_of(images.begin(), images.end(), missing)) {
    const auto timer = job().time("select");
    held_.reset();
    held_ = std::make_unique<SharedItems>(workspace_, encoder_, images, features, SharedItems::Holders::kEveryNode);
    held_features_ = features;
    held_positions_.assign(workspace_.dataset.size(), kNotHeld);
    for (std::size_t position = 0; position < images.size(); ++position) held_positions_[images[position]] = position;
  }
  return held_->views().subset(pick(held_positions_, images));
}

GatheredGram& BlockSource::gram(const Indices& images, const KernelTerms& terms) {
  const io::Key wanted = key(images, terms);
  if (gram_ && gram_key_.value() == wanted.value()) return *gram_;
  drop_gram();
  gram_ = std::make_unique<GatheredGram>(job(), journal_, wanted, encoder_, gather(images, features_of(terms)), terms);
  gram_key_ = wanted;
  return *gram_;
}

void BlockSource::stream(const Indices& images, const KernelTerms& terms, const io::Key& key,
                         const std::function<Matrix(const Encoded&)>& compute, const Take& take,
                         const std::function<void()>& between_waves) {
  const auto timer = job().time("gram");
  const Contents contents = workspace_.contents(images);
  const auto batches = workspace_.store.batches(contents, stream_batch_size(images.size()));
  Tasks tasks = batch_tasks("kernel rows", batches);
  tasks.between_waves = between_waves;
  run_tasks(job(), tasks, [&](std::size_t task) {
    const Matrix rows = journal_.remember(key.with(pick(contents, batches[task])), [&] {
      EncodedBatch batch(encoder_, terms);
      {
        const auto selecting = job().time("select");
        workspace_.store.read(contents, batches[task], [&](auto /*position*/, const auto& image) { batch.add(image); });
      }
      return compute(batch.views);
    });
    take(batches[task], rows);
  });
}

}  // namespace imk
