#include "pipeline/ingest/basis_survey.hpp"

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "mpi/communicator/tables.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/ingest/input_samples.hpp"
#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledSets = 1024, kSampledRows = 32768, kSetsPerTask = 16;
constexpr const char* kKind = "basis";

struct FittedBasis {
  SetBasis basis;
  std::vector<std::uint64_t> sets;  // the hashes of the sampled sets, ascending
};

void describe(io::Like<FittedBasis> auto& record, const auto& member) {
  member("basis", record.basis);
  member("sets", record.sets);
}

bool trains(const io::Entry& set) { return set.content != 0 && set.split != io::Split::kTest; }

io::Entries sample_of(const Job& job, const io::Entries& sets) {
  return sample_by_hash(job, sets, kSampledSets, trains);
}

FittedBasis fit_basis(Job& job, const io::Entries& sets, const Describer& describer) {
  const io::Entries sample = sample_of(job, sets);
  FittedBasis fitted{.sets = io::contents_of(sample)};
  Indices starts{0};  // where each set starts among the sampled rows
  for (const io::Entry& set : sample)
    starts.push_back(starts.back() + std::min(set.rows, kSampledRows / sample.size()));
  const ReadingList list(job, sample);
  auto groups = list.groups("surveying", kSetsPerTask);

  const std::size_t width = describer.imported_dimension();
  RowRouter router(job.world, starts.back(), width + 2);  // raw descriptors have two columns for a position
  groups.tasks.between_waves = [&] { router.deliver(); };
  run_tasks(job, groups.tasks, [&](std::size_t group) {
    io::EntryReader reader;
    std::vector<float> raw(width + 2);
    for (const io::Entry& entry : list.entries(groups.ranges[group])) {
      const std::size_t place = place_in(fitted.sets, entry.content), count = starts[place + 1] - starts[place];
      Random random(entry.content);
      try {
        const auto set = reader.open_set(entry);
        if (set->width() != width || set->rows() != entry.rows) throw io::BadImage("its shape has changed");
        for (std::size_t r = 0; r < count; ++r) {
          const Range stratum{r * entry.rows / count, (r + 1) * entry.rows / count};
          set->read(stratum.first + random.below(stratum.size()), std::span(raw).first(width));
          router.put(starts[place] + r, raw);
        }
      } catch (const io::BadImage& bad) {
        throw io::ChangedInput(entry, bad.what());
      }
    }
  });
  fitted.basis = SetBasis::fitted(router.matrix.local, describer.types()[0].dimension, job.reduction());
  return fitted;
}

FittedBasis stored_basis(const io::Path& path) try {
  FittedBasis fitted;
  read_record(io::FileReader(path, kKind), kKind, fitted);
  return fitted;
} catch (const io::DamagedFile&) {
  return {};
}

// A stored basis stays valid if it has the right shape, none of its sampled sets is now only a test set, and those that
// are still training sets are more than half of both the stored sample and a new one.
bool is_still_valid(const Job& job, const FittedBasis& fitted, const io::Entries& sets, const Describer& describer) {
  std::set<std::uint64_t> training, held_out;
  for (const io::Entry& set : sets) {
    if (std::ranges::binary_search(fitted.sets, set.content)) (trains(set) ? training : held_out).insert(set.content);
  }
  training = mpi::set_union(job.world, std::move(training));
  held_out = mpi::set_union(job.world, std::move(held_out));
  const Matrix& axes = fitted.basis.axes;
  const bool fits = axes.rows == describer.imported_dimension() && axes.columns == describer.types()[0].dimension;
  const std::size_t wanted = std::max(fitted.sets.size(), sample_of(job, sets).size());
  return fits && std::ranges::includes(training, held_out) && 2 * training.size() > wanted;
}

}  // namespace

void survey_basis(Job& job, const io::RunDirectory& run, const io::Entries& sets, Describer& describer) {
  const auto timer = job.time("index");
  FittedBasis fitted = stored_basis(run.basis());
  if (job.world.allreduce_or(!is_still_valid(job, fitted, sets, describer))) {
    fitted = fit_basis(job, sets, describer);
    if (job.world.is_root()) {
      io::FileWriter file(run.basis(), kKind);
      write_record(file, kKind, fitted);
      file.commit();
    }
  }
  describer.use_basis(std::move(fitted.basis));
}

double survey_memory(double width, double nodes, double ranks_per_node, double threads) {
  constexpr double kRawCopies = 1.5;  // the sample, and the part of it that is on its way to another rank
  return kRawCopies * kSampledRows * sizeof(float) * width / nodes + ranks_per_node * covariance_bytes(width, threads);
}

}  // namespace imk
