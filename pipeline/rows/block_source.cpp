#include "pipeline/rows/block_source.hpp"

#include <algorithm>

#include "pipeline/model/machines.hpp"
#include "pipeline/rows/sampling.hpp"

namespace imk {

namespace {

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

io::Key BlockSource::key(Images images, const KernelTerms& terms) const {
  return key_.with(workspace_.contents(images), key_of(terms));
}

bool BlockSource::has_gathered(Images images, const Indices& features) const {
  return held_ && std::includes(held_features_.begin(), held_features_.end(), features.begin(), features.end()) &&
         std::all_of(images.begin(), images.end(), [&](std::size_t image) { return held_positions_.contains(image); });
}

Encoded BlockSource::gather(Images images, const Indices& features) {
  if (!has_gathered(images, features)) {
    const auto timer = job().time("select");
    held_.reset();
    held_ = std::make_unique<SharedItems>(workspace_, encoder_, images, features);
    held_features_ = features;
    held_positions_.clear();
    for (std::size_t position = 0; position < images.size(); ++position) held_positions_[images[position]] = position;
  }
  Indices positions;
  for (const std::size_t image : images) positions.push_back(held_positions_.at(image));
  return held_->views().subset(positions);
}

SpreadItems& BlockSource::spread(Images images, const Indices& features) {
  drop_gram();
  held_.reset();
  if (!spread_ || spread_->size() != images.size() || !spread_->holds(images, features)) {
    spread_.reset();
    spread_ = std::make_unique<SpreadItems>(workspace_, encoder_, images, features);
  }
  return *spread_;
}

void BlockSource::in_pieces(Images images, const Indices& features,
                            const std::function<void(Range, const Encoded&)>& visit) {
  if (images.empty()) return;
  if (has_gathered(images, features)) return visit({0, images.size()}, gather(images, features));
  SpreadItems& items = spread_ && spread_->holds(images, features) ? *spread_ : spread(images, features);
  for (const Range piece : runs_of(images.size(), items.fetch_size() / kSupportRun * kSupportRun)) {
    visit(piece, items.fetch(images.subspan(piece.first, piece.size())));
  }
}

GatheredGram& BlockSource::gram(Images images, const KernelTerms& terms) {
  const io::Key wanted = key(images, terms);
  if (gram_ && gram_key_.value() == wanted.value()) return *gram_;
  drop_gram();
  gram_ = std::make_unique<GatheredGram>(job(), journal_, wanted, encoder_, gather(images, features_of(terms)), terms);
  gram_key_ = wanted;
  return *gram_;
}

SpreadRows BlockSource::against(Images images, Images others, const KernelTerms& terms) {
  const Encoded items = gather(others, features_of(terms));
  const auto timer = job().time("gram");
  const Batches batches = workspace_.store.batches(job().world, images, stream_batch_size(images.size()));
  const auto rows_of = [&](std::size_t task) {
    EncodedBatch batch(encoder_, terms);
    {
      const auto selecting = job().time("select");
      workspace_.store.read(images, batches[task], [&](auto /*position*/, const auto& image) { batch.add(image); });
    }
    Matrix rows(batch.views.size(), items.size());
    const auto values = encoder_.block(terms, items, {0, rows.columns}, batch.views, {0, rows.rows});
    for (std::size_t r = 0; r < rows.rows; ++r) {
      for (std::size_t c = 0; c < rows.columns; ++c) rows.at(r)[c] = values[c * rows.rows + r];
    }
    return rows;
  };

  RowRouter router(job(), images.size(), others.size());
  Tasks tasks = batches.tasks("kernel rows");
  tasks.between_waves = [&] { router.deliver(); };
  const io::Key common = key(others, terms).with("rows");
  run_tasks(job(), tasks, [&](std::size_t task) {
    const io::Key own = common.with(workspace_.contents(pick(images, batches[task])));
    const Matrix rows = journal_.remember(own, [&] { return rows_of(task); });
    for (std::size_t r = 0; r < rows.rows; ++r) router.put(batches[task][r], rows.row(r));
  });
  return std::move(router.spread);
}

}  // namespace imk
