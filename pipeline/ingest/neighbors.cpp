#include "pipeline/ingest/neighbors.hpp"

#include "mpi/communicator/tables.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/runtime/node_arrays.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {
namespace {

// An image's sort key under one SignatureHash, and the rotation that the key was computed in.
struct SortKey {
  std::uint32_t code = 0, image = 0, rotation = 0;

  auto operator<=>(const SortKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Sorts the images by several locality-sensitive codes, and compares the images within each block of each order. The
// methods are collective.
class Search {
 public:
  Search(Job& job, std::size_t images, const Signatures& signatures)
      : local(job.world.block(images).size()), job_(job), images_(images), signatures_(signatures) {}

  // Finds neighbors within `among`, for the images of `among` that are `wanted`.
  void run(Images among, const ImageTest& wanted) {
    for (std::size_t number = 0; number < SignatureHash::kCount && !among.empty(); ++number) {
      const SignatureHash shuffle(number);
      const bool repeats_the_first = among.size() <= SignatureHash::kBlock && number > 0 && !shuffle.reorients();
      if (!repeats_the_first) compare_in_blocks(in_order(among, shuffle), wanted);
    }
  }

  std::vector<Neighborhood> local;  // of this rank's block of the images

 private:
  [[nodiscard]] Shared<SortKey> in_order(Images images, const SignatureHash& shuffle) const {
    const Images local_images = job_.world.block(images.size()).of(images);
    std::vector<SortKey> keys(local_images.size());
    const std::vector<Range> batches = runs_of(local_images.size(), SignatureHash::kBlock);
    parallel_for(batches.size(), [&](std::size_t b) {
      std::vector<OrientedSignature> batch;
      for (const std::size_t image : local_images.subspan(batches[b].first, batches[b].size())) {
        batch.push_back({signatures_[image], static_cast<std::uint32_t>(image)});
      }
      const std::vector<std::uint32_t> codes = shuffle.codes_of(batch);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        keys[batches[b].first + i] = {.code = codes[i], .image = batch[i].image, .rotation = batch[i].orientation};
      }
    });
    return allgather_per_node(job_.world, mpi::sample_sort(job_.world, std::move(keys), std::identity()));
  }

  void compare_in_blocks(const Shared<SortKey>& order, const ImageTest& wanted) {
    std::vector<float> local_limits(local.size());
    std::ranges::transform(local, local_limits.begin(), &Neighborhood::limit);
    const Shared<float> limits = allgather_per_node(job_.world, std::move(local_limits));

    std::mutex mutex;
    std::vector<mpi::Keyed<Neighborhood>> found;
    const std::size_t blocks = divide_up(order.size(), SignatureHash::kBlock);
    Tasks tasks = equal_tasks("looking for near-copies", blocks);
    tasks.between_waves = [&] { deliver(std::exchange(found, {})); };
    run_tasks(job_, tasks, [&](std::size_t number) {
      const mpi::Block range = mpi::even_block(order.size(), number, blocks);
      std::vector<OrientedSignature> block;
      Indices queries;
      for (const SortKey& key : order.subspan(range.first, range.size())) {
        if (wanted(key.image)) queries.push_back(block.size());
        block.push_back({signatures_[key.image], key.image, static_cast<std::uint8_t>(key.rotation)});
      }
      if (queries.empty()) return;
      std::vector<Neighborhood> seen = neighborhoods_in(block, queries, limits);
      const std::lock_guard lock(mutex);
      for (std::size_t i = 0; i < queries.size(); ++i) found.push_back({block[queries[i]].image, std::move(seen[i])});
    });
  }

  // Sends each result to its image's owner. An image is in only one block of a shuffle, so the threads need no lock.
  void deliver(std::vector<mpi::Keyed<Neighborhood>> found) {
    found = job_.world.alltoall(std::move(found), [&](const auto& row) { return job_.world.owner(row.key, images_); });
    const std::vector<Range> batches = runs_of(found.size(), SignatureHash::kBlock);
    parallel_for(batches.size(), [&](std::size_t b) {
      for (const auto& [image, seen] : std::span(found).subspan(batches[b].first, batches[b].size())) {
        local[image - job_.world.block(images_).first].add(seen);
      }
    });
  }

  Job& job_;
  std::size_t images_;
  const Signatures& signatures_;
};

constexpr const char* kNeighborsKind = "neighbors";

// Collective. Each image has a row of Neighborhood::kSize neighbors, which is padded with infinite distances.
void write_neighborhoods(Job& job, const io::Path& path, const std::vector<Neighborhood>& local) {
  std::vector<float> distances, quartiles;
  std::vector<std::int32_t> images;
  for (const Neighborhood& neighborhood : local) {
    std::vector<Neighbor> nearest = neighborhood.nearest;
    nearest.resize(Neighborhood::kSize, {.distance = HUGE_VALF});
    for (const Neighbor& neighbor : nearest) {
      distances.push_back(neighbor.distance);
      images.push_back(static_cast<std::int32_t>(neighbor.image));
    }
    quartiles.push_back(neighborhood.upper_quartile);
  }
  io::JointWriter file(job.world, path, kNeighborsKind);
  file.write("distances", distances, Neighborhood::kSize);
  file.write("images", images, Neighborhood::kSize);
  file.write("upper_quartile", quartiles);
  file.commit();
}

// Collective. Throws DamagedFile.
std::vector<Neighborhood> read_neighborhoods(Job& job, const io::Path& path) {
  const io::JointReader file(job.world, path, kNeighborsKind);
  const auto distances = file.read<float>("distances");
  const auto images = file.read<std::int32_t>("images");
  std::vector<Neighborhood> local;
  for (const float quartile : file.read<float>("upper_quartile")) local.push_back({.upper_quartile = quartile});
  for (std::size_t i = 0; i < distances.size(); ++i) {
    if (distances[i] == HUGE_VALF) continue;
    local[i / Neighborhood::kSize].nearest.push_back({distances[i], static_cast<std::uint32_t>(images[i])});
  }
  return local;
}

}  // namespace

std::vector<Neighborhood> find_neighborhoods(Job& job, const Signatures& signatures, const ImageTest& takes_part,
                                             const ImageTest& is_test, const io::Path& folder) {
  std::size_t digest = 0;
  for (const std::size_t image : job.world.block(signatures.rows.size())) {
    digest += io::Key().with(image, signatures[image], takes_part(image), is_test(image)).value();
  }
  const io::Path path = record_path(folder, kNeighborsKind, io::Key().with(job.world.allreduce_sum(digest)));
  try {
    return read_neighborhoods(job, path);
  } catch (const io::DamagedFile&) {  // or missing
  }
  const auto all = images_where(job.world, EveryImage{signatures.rows.size()}, [&](std::size_t image) {
    return takes_part(image) && std::ranges::any_of(signatures[image], [](std::int8_t term) { return term != 0; });
  });
  const auto training = images_where(job.world, all, [&](std::size_t i) { return !is_test(all[i]); });
  Search search(job, signatures.rows.size(), signatures);
  search.run(training, std::not_fn(is_test));
  if (training.size() < all.size()) search.run(all, is_test);
  write_neighborhoods(job, path, search.local);
  return std::move(search.local);
}

}  // namespace imk
