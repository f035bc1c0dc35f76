#include "pipeline/ingest/basis_fitting.hpp"

#include <mutex>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/ingest/gpu_use.hpp"
#include "pipeline/ingest/input_samples.hpp"
#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"

namespace imk {
namespace {

// Images are fewer than sets, since their descriptors stay in memory until the bases are known.
constexpr std::size_t kSetsForBasis = 1024, kImagesForBases = 128, kRowsForBasis = 32768;
constexpr std::size_t kSetsPerTask = 16, kImagesPerGroup = 8;

// Collects the descriptors that a basis is fitted on: equally many from each input, as far as the input has them.
class RowSample {
 public:
  // `contents` are the inputs' hashes, ascending, and `sizes` their numbers of descriptors.
  RowSample(Job& job, const Contents& contents, const Indices& sizes, std::size_t width)
      : contents_(contents),
        sizes_(sizes),
        starts_(starts_of(sizes)),
        router(job.world, starts_.back(), width + 2) {}  // raw descriptors have two columns for a position

  // Thread-safe. Draws the descriptors of one input, which `read` gives by their number.
  void draw_from(std::uint64_t content, const std::function<void(std::size_t, std::span<float>)>& read) {
    const std::size_t place = place_in(contents_, content);
    const std::size_t size = sizes_[place], count = starts_[place + 1] - starts_[place];
    std::vector<float> raw(router.matrix.local.columns);
    Random random(content);
    for (std::size_t r = 0; r < count; ++r) {
      const Range stratum{r * size / count, (r + 1) * size / count};
      read(stratum.first + random.below(stratum.size()), std::span(raw).first(raw.size() - 2));
      router.put(starts_[place] + r, raw);
    }
  }

 private:
  static Indices starts_of(const Indices& sizes) {
    Indices starts{0};
    for (const std::size_t size : sizes) starts.push_back(starts.back() + std::min(size, kRowsForBasis / sizes.size()));
    return starts;
  }

  const Contents& contents_;
  Indices sizes_, starts_;  // `starts_` says where each input starts among the sampled rows

 public:
  RowRouter router;
};

BasisFit fit_to_sets(Job& job, const io::Entries& sample, const FeatureType& type) {
  BasisFit fit{.sample = io::contents_of(sample)};
  const std::size_t width = type.basis->axes.rows;
  Indices sizes;
  for (const io::Entry& set : sample) sizes.push_back(set.rows);
  RowSample rows(job, fit.sample, sizes, width);
  const ReadingList list(job, sample);
  auto groups = list.groups("surveying", kSetsPerTask);
  groups.tasks.between_waves = [&] { rows.router.deliver(); };
  run_tasks(job, groups.tasks, [&](std::size_t group) {
    io::EntryReader reader;
    for (const io::Entry& entry : list.entries(groups.ranges[group])) {
      try {
        const auto set = reader.open_set(entry);
        if (set->width() != width || set->rows() != entry.rows) throw io::BadImage("its shape has changed");
        rows.draw_from(entry.content, [&](std::size_t row, std::span<float> out) { set->read(row, out); });
      } catch (const io::BadImage& bad) {
        throw io::ChangedInput(entry, bad.what());
      }
    }
  });
  fit.bases[type.name] = type.basis->fitted_to(rows.router.matrix.local, job.reduction());
  return fit;
}

// Collective. Returns the groups that this rank described.
std::vector<DescribedGroup> describe_sample(Job& job, const io::Entries& sample, const Describer& describer) {
  const ReadingList list(job, sample);
  const auto groups = list.groups("surveying", kImagesPerGroup);
  const GpuUse gpu(job, describer);
  std::mutex mutex;
  std::vector<DescribedGroup> local;
  run_tasks(job, groups.tasks, [&](std::size_t task) {
    io::EntryReader reader;
    DescribedGroup group;
    for (const io::Entry& entry : list.entries(groups.ranges[task])) {
      Description& description = group.descriptions.emplace_back();
      try {
        io::attribute_memory_errors(entry, [&] {
          const auto bytes = reader.read(entry);
          if (io::hash_bytes(bytes) != entry.content) throw io::BadImage("has changed");
          describer.describe_before_bases(bytes, description);
        });
      } catch (const io::BadImage& bad) {
        throw io::ChangedInput(entry, bad.what());
      }
      description.inputs.contents = {entry.content};
      group.contents.push_back(entry.content);
    }
    const std::lock_guard lock(mutex);
    local.push_back(std::move(group));
  });
  return local;
}

BasisFit fit_to_images(Job& job, const io::Entries& sample, const Describer& describer) {
  BasisFit fit{.described = describe_sample(job, sample, describer)};
  std::map<std::uint64_t, const Description*> usable;
  for (const auto& [contents, descriptions] : fit.described) {
    for (std::size_t i = 0; i < contents.size(); ++i) {
      if (!descriptions[i].problem.empty()) continue;
      usable[contents[i]] = &descriptions[i];
      fit.sample.push_back(contents[i]);
    }
  }
  fit.sample = sorted_set(job.world.allgather(std::move(fit.sample)));
  if (fit.sample.empty()) return {};
  for (const std::size_t t : describer.types_with_bases()) {
    const FeatureType& type = describer.types()[t];
    RowSample rows(job, fit.sample, Indices(fit.sample.size(), type.max_points), type.basis->axes.rows);
    for (const auto& image : usable) {
      rows.draw_from(image.first, [&](std::size_t row, std::span<float> out) {
        std::copy_n(&image.second->sets[t].values[row * out.size()], out.size(), out.data());
      });
    }
    rows.router.deliver();
    fit.bases[type.name] = type.basis->fitted_to(rows.router.matrix.local, job.reduction());
  }
  return fit;
}

}  // namespace

io::Entries sample_for_bases(const Job& job, const io::Entries& inputs, const Describer& describer) {
  const std::size_t count = describer.imported_dimension() > 0 ? kSetsForBasis : kImagesForBases;
  return sample_by_hash(job, inputs, count, [](const io::Entry& input) { return input.split != io::Split::kTest; });
}

BasisFit fit_bases(Job& job, const io::Entries& sample, const Describer& describer) {
  if (describer.imported_dimension() > 0) return fit_to_sets(job, sample, describer.types()[0]);
  return fit_to_images(job, sample, describer);
}

double basis_fit_memory(const Job& job, const Describer& describer) {
  constexpr double kRawCopies = 1.5;  // the sample, and the part of it that is on its way to another rank
  std::size_t widest = 0, floats_of_image = 0;
  for (const FeatureType& type : pick(describer.types(), describer.types_with_bases())) {
    widest = std::max(widest, type.basis->axes.rows);
    floats_of_image += type.max_points * type.basis->axes.rows;  // 0 for sets
  }
  const auto width = static_cast<double>(widest);
  const double floats = kRawCopies * kRowsForBasis * width + static_cast<double>(kImagesForBases * floats_of_image);
  const double covariance = covariance_bytes(width, static_cast<double>(thread_count()));
  return sizeof(float) * floats / static_cast<double>(job.world.nodes()) +
         static_cast<double>(job.world.node_size()) * covariance;
}

}  // namespace imk
