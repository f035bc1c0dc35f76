#include "pipeline/shards/descriptor_sample.hpp"

#include <deque>

#include "pipeline/arrays/random.hpp"

namespace imk {
namespace {

// A stratified sample: the concatenated descriptors of all images are cut into equal strata, and one is drawn from
// each.
class Draw {
 public:
  // Collective.
  Draw(const Workspace& workspace, Images images, std::size_t feature, std::size_t wanted, std::uint64_t seed)
      : seed_(seed) {
    const Job& job = workspace.job;
    Indices counts(job.world.is_root() ? 1 : 0);
    for (const std::size_t i : job.world.block(images.size())) {
      counts.push_back(workspace.store.count(images[i], feature));
    }
    starts_ = allgather_per_node(job.world, std::move(counts), [](std::span<std::size_t> all) {
      std::partial_sum(all.begin(), all.end(), all.begin());
    });
    size_ = wanted == 0 ? starts_.back() : std::min(wanted, starts_.back());
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  // Calls `take(row of the sample, row of the image)` for each descriptor drawn from one image.
  template <class Take>
  void from_image(std::size_t image, const Take& take) const {
    const std::size_t first = starts_[image], last = starts_[image + 1];
    const double density = static_cast<double>(size_) / static_cast<double>(starts_.back());
    auto stratum = static_cast<std::size_t>(std::max(0.0, static_cast<double>(first) * density - 1));
    for (; stratum < size_ && stratum_start(stratum) < last; ++stratum) {
      const std::size_t drawn =
          stratum_start(stratum) + Random(seed_, stratum).below(stratum_start(stratum + 1) - stratum_start(stratum));
      if (drawn >= first && drawn < last) take(stratum, drawn - first);
    }
  }

 private:
  [[nodiscard]] std::size_t stratum_start(std::size_t stratum) const {
    return stratum * (starts_.back() / size_) + stratum * (starts_.back() % size_) / size_;
  }

  Shared<std::size_t> starts_;  // where each image's descriptors start, and then the total
  std::size_t size_ = 0;
  std::uint64_t seed_;
};

}  // namespace

void visit_images(const Workspace& workspace, const std::string& title, Images images,
                  const std::function<void(std::size_t, const StoredImage&)>& visit,
                  const std::function<void()>& between_waves) {
  const Batches batches = workspace.store.batches(workspace.job.world, images);
  Tasks tasks = batches.tasks(title);
  tasks.between_waves = between_waves;
  run_tasks(workspace.job, tasks, [&](std::size_t task) { workspace.store.read(images, batches[task], visit); });
}

std::vector<DistributedMatrix> sample_descriptors(const Workspace& workspace, Images images, std::size_t size,
                                                  std::uint64_t seed) {
  const Describer& describer = workspace.store.describer();
  const auto types = std::span(describer.types()).first(describer.stored_type_count());
  std::vector<Draw> draws;
  std::deque<RowRouter> routers;
  for (std::size_t f = 0; f < types.size(); ++f) {
    draws.emplace_back(workspace, images, f, size, seed);
    routers.emplace_back(workspace.job.world, draws[f].size(), types[f].dimension + 2);
  }
  const auto contributes = [&](std::size_t position) {
    bool any = false;
    for (const Draw& draw : draws) draw.from_image(position, [&](auto /*sample_row*/, auto /*row*/) { any = true; });
    return any;
  };
  const auto contributors = images_where(workspace.job.world, images, contributes);
  const auto take_rows = [&](std::size_t contributor, const StoredImage& image) {
    const std::size_t position = place_in(images, contributors[contributor]);
    for (std::size_t f = 0; f < types.size(); ++f) {
      std::vector<float> raw(types[f].dimension + 2);
      draws[f].from_image(position, [&](std::size_t sample_row, std::size_t image_row) {
        image.copy_row(f, image_row, raw.data());
        routers[f].put(sample_row, raw);
      });
    }
  };
  visit_images(workspace, "sampling descriptors", contributors, take_rows, [&] {
    for (RowRouter& router : routers) router.deliver();
  });
  std::vector<DistributedMatrix> samples;
  samples.reserve(routers.size());
  for (RowRouter& router : routers) samples.push_back(std::move(router.matrix));
  return samples;
}

}  // namespace imk
