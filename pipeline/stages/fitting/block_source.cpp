#include "pipeline/stages/fitting/block_source.hpp"

#include <algorithm>

#include "pipeline/stages/fitting/sampling.hpp"

namespace imk {

BlockSource::BlockSource(const Workspace& workspace, Encoder encoder, io::Key key, Journal& journal)
    : workspace_(workspace), encoder_(std::move(encoder)), key_(key), journal_(journal) {
  held_.features.resize(workspace.store.feature_count());
}

io::Key BlockSource::key(const Indices& images, const KernelTerms& terms) const {
  return key_.with(workspace_.contents(images), key_of(terms));
}

Encoded BlockSource::gather(const Indices& images) {
  if (std::any_of(images.begin(), images.end(), [&](std::size_t image) { return !held_positions_.contains(image); })) {
    const auto timer = job().time("select");
    const std::size_t features = workspace_.store.feature_count();
    Indices starts{0};
    for (const auto content : workspace_.contents(images)) {
      for (std::size_t f = 0; f < features; ++f) {
        starts.push_back(starts.back() + encoder_.item_floats(f, workspace_.store.count(content, f)));
      }
    }
    memory_.reset();
    memory_ = std::make_unique<mpi::SharedArray<float>>(job().world, starts.back());
    const auto item = [&](std::size_t position, std::size_t f) {
      const std::size_t at = position * features + f;
      return memory_->values().subspan(starts[at], starts[at + 1] - starts[at]);
    };
    visit_images(workspace_, "selecting", images, [&](std::size_t position, const StoredImage& image) {
      for (std::size_t f = 0; f < features; ++f) encoder_.encode(image, f, item(position, f));
    });
    memory_->merge();
    held_ = {std::vector<Items>(features)};
    held_positions_.clear();
    for (std::size_t position = 0; position < images.size(); ++position) {
      held_positions_[images[position]] = position;
      for (std::size_t f = 0; f < features; ++f) held_.features[f].emplace_back(item(position, f));
    }
  }
  Indices positions;
  for (const std::size_t image : images) positions.push_back(held_positions_.at(image));
  return held_.subset(positions);
}

void BlockSource::stream(const Indices& images, const io::Key& key,
                         const std::function<Matrix(const Encoded&)>& compute,
                         const std::function<void(const Indices&, const Matrix&)>& take,
                         const std::function<void()>& between_waves) {
  const auto timer = job().time("gram");
  const Contents contents = workspace_.contents(images);
  const auto batches = workspace_.store.batches(contents);
  Tasks tasks = batch_tasks("kernel rows", batches);
  tasks.between_waves = between_waves;
  run_tasks(job(), tasks, [&](std::size_t task) {
    const Matrix rows = journal_.remember(key.with(pick(contents, batches[task])), [&] {
      EncodedBatch batch(encoder_);
      {
        const auto selecting = job().time("select");
        workspace_.store.read(contents, batches[task], [&](auto /*position*/, const auto& image) { batch.add(image); });
      }
      return compute(batch.views);
    });
    take(batches[task], rows);
  });
}

Matrix BlockSource::decide(const Indices& images, const Indices& train, const KernelTerms& terms,
                           const Machines& machines) {
  const Indices support_images = pick(train, machines.support);
  const Encoded support = gather(support_images);
  std::mutex mutex;
  Indices positions;
  std::vector<float> values;
  stream(
      images, key(support_images, terms).with(machines.coefficients.values, machines.biases),
      [&](const Encoded& batch) { return decision_values(encoder_, terms, machines, support, batch); },
      [&](const Indices& batch, const Matrix& rows) {
        const std::lock_guard lock(mutex);
        positions.insert(positions.end(), batch.begin(), batch.end());
        values.insert(values.end(), rows.values.begin(), rows.values.end());
      });
  const auto timer = job().time("gram");
  positions = job().world.all_gather(positions);
  values = job().world.all_gather(values);
  Matrix decisions(images.size(), machines.classes.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    std::copy_n(&values[i * decisions.columns], decisions.columns, decisions.at(positions[i]));
  }
  return decisions;
}

}  // namespace imk
