#include "pipeline/gram/kernel_source.hpp"

#include <algorithm>

namespace imk {

namespace {

// Larger batches make the kernel cheaper per image, and more batches balance better.
constexpr std::size_t kSmallestBatch = 48, kLargestBatch = 160, kWantedBatches = 512, kLeastBatches = 8;

}  // namespace

std::size_t stream_batch_size(std::size_t images) {
  const std::size_t size = std::clamp(images / kWantedBatches, kSmallestBatch, kLargestBatch);
  return std::clamp<std::size_t>(divide_up(images, kLeastBatches), 1, size);
}

double largest_stream_batch(const Workload& work) {
  return static_cast<double>(stream_batch_size(whole(work.images))) + work.images_per_shard();
}

KernelSource::KernelSource(const Workspace& workspace, Encoder encoder, io::Key key, Journal& journal)
    : workspace_(workspace), encoder_(std::move(encoder)), key_(key), journal_(journal) {}

io::Key KernelSource::key(Images images, const KernelTerms& terms) const {
  return key_.with(workspace_.contents(images), key_of(terms));
}

bool KernelSource::is_replicated(Images images, const Indices& features) const {
  return replicated_ &&
         std::includes(replicated_features_.begin(), replicated_features_.end(), features.begin(), features.end()) &&
         std::all_of(images.begin(), images.end(),
                     [&](std::size_t image) { return replicated_positions_.contains(image); });
}

Encoded KernelSource::gather(Images images, const Indices& features) {
  if (!is_replicated(images, features)) {
    const auto timer = job().time("select");
    replicated_.reset();
    replicated_ = std::make_unique<ReplicatedEncodings>(workspace_, encoder_, images, features);
    replicated_features_ = features;
    replicated_positions_.clear();
    for (std::size_t position = 0; position < images.size(); ++position)
      replicated_positions_[images[position]] = position;
  }
  Indices positions;
  for (const std::size_t image : images) positions.push_back(replicated_positions_.at(image));
  return replicated_->views().subset(positions);
}

PartitionedEncodings& KernelSource::partition(Images images, const Indices& features) {
  drop_gram();
  replicated_.reset();
  if (!partitioned_ || !std::ranges::equal(partitioned_->images(), images) || !partitioned_->has_features(features)) {
    partitioned_.reset();
    partitioned_ = std::make_unique<PartitionedEncodings>(workspace_, encoder_, images, features);
  }
  return *partitioned_;
}

void KernelSource::in_pieces(Images images, const Indices& features,
                             const std::function<void(Range, const Encoded&)>& visit) {
  if (images.empty()) return;
  if (is_replicated(images, features)) return visit({0, images.size()}, gather(images, features));
  const auto known =
      partitioned_ && partitioned_->has_features(features) ? partitioned_->rows_of(images) : std::nullopt;
  PartitionedEncodings& encodings = known ? *partitioned_ : partition(images, features);
  const Indices rows = known.value_or(first_indices(images.size()));
  for (const Range piece : runs_of(rows.size(), encodings.fetch_size() / kSupportRun * kSupportRun)) {
    visit(piece, encodings.fetch(std::span(rows).subspan(piece.first, piece.size())));
  }
}

void KernelSource::in_pieces(Images support, const std::vector<SupportRange>& ranges,
                             const std::function<void(const SupportRange&, const Encoded&)>& visit) {
  for (const SupportRange& range : ranges) {
    const std::size_t first = range.support.first;
    in_pieces(support.subspan(first, range.support.size()), features_of(range.terms),
              [&](Range piece, const Encoded& encodings) {
                visit({{first + piece.first, first + piece.last}, range.terms}, encodings);
              });
  }
}

void KernelSource::drop_all() {
  drop_gram();
  replicated_.reset();
  partitioned_.reset();
}

TiledGram& KernelSource::gram(Images images, const KernelTerms& terms) {
  const io::Key wanted = key(images, terms);
  if (gram_ && gram_key_.value() == wanted.value()) return *gram_;
  drop_gram();
  gram_ = std::make_unique<TiledGram>(job(), journal_, wanted, encoder_, gather(images, features_of(terms)), terms);
  gram_key_ = wanted;
  return *gram_;
}

}  // namespace imk
