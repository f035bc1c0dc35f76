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

struct FoundBasis {
  SetBasis basis;
  std::vector<std::uint64_t> sets;  // the hashes of its sample, ascending
};

void describe(io::Like<FoundBasis> auto& record, const auto& member) {
  member("basis", record.basis);
  member("sets", record.sets);
}

bool trains(const io::Entry& set) { return set.content != 0 && set.split != io::Split::kTest; }

io::Entries sample_of(const Job& job, const io::Entries& sets) {
  return sample_by_hash(job, sets, kSampledSets, trains);
}

FoundBasis found_basis(Job& job, const io::Entries& sets, const Describer& describer) {
  const io::Entries sample = sample_of(job, sets);
  FoundBasis found{.sets = io::contents_of(sample)};
  Indices starts{0};  // of each set's rows among the sampled rows
  for (const io::Entry& set : sample)
    starts.push_back(starts.back() + std::min(set.rows, kSampledRows / sample.size()));
  const ReadingList list(job, sample);
  auto groups = list.groups("surveying", kSetsPerTask);

  const std::size_t width = describer.imported_dimension();
  RowRouter router(job.world, starts.back(), width + 2);  // with a position, as any raw descriptor
  groups.tasks.between_waves = [&] { router.deliver(); };
  run_tasks(job, groups.tasks, [&](std::size_t group) {
    io::EntryReader reader;
    std::vector<float> raw(width + 2);
    for (const io::Entry& entry : list.entries(groups.ranges[group])) {
      const std::size_t place = place_in(found.sets, entry.content), count = starts[place + 1] - starts[place];
      Random random(entry.content);
      try {
        const auto set = reader.open_set(entry);
        if (set->width() != width || set->rows() != entry.rows) throw io::BadImage("its shape has changed");
        for (std::size_t r = 0; r < count; ++r) {
          const Range stretch{r * entry.rows / count, (r + 1) * entry.rows / count};
          set->read(stretch.first + random.below(stretch.size()), std::span(raw).first(width));
          router.put(starts[place] + r, raw);
        }
      } catch (const io::BadImage& bad) {
        throw io::ChangedInput(entry, bad.what());
      }
    }
  });
  found.basis = SetBasis::fitted(router.matrix.local, describer.types()[0].dimension, job.reduction());
  return found;
}

FoundBasis stored_basis(const io::Path& path) try {
  FoundBasis found;
  read_record(io::FileReader(path, kKind), kKind, found);
  return found;
} catch (const io::DamagedFile&) {
  return {};
}

// No test set has a say in it, and most sets that had one are still there, and are half as many as would have one now.
bool still_serves(const Job& job, const FoundBasis& found, const io::Entries& sets, const Describer& describer) {
  std::set<std::uint64_t> training, held_out;
  for (const io::Entry& set : sets) {
    if (std::ranges::binary_search(found.sets, set.content)) (trains(set) ? training : held_out).insert(set.content);
  }
  training = mpi::set_union(job.world, std::move(training));
  held_out = mpi::set_union(job.world, std::move(held_out));
  const Matrix& axes = found.basis.axes;
  const bool fits = axes.rows == describer.imported_dimension() && axes.columns == describer.types()[0].dimension;
  const std::size_t wanted = std::max(found.sets.size(), sample_of(job, sets).size());
  return fits && std::ranges::includes(training, held_out) && 2 * training.size() > wanted;
}

}  // namespace

void survey_basis(Job& job, const io::RunDirectory& run, const io::Entries& sets, Describer& describer) {
  const auto timer = job.time("index");
  FoundBasis found = stored_basis(run.basis());
  if (job.world.allreduce_or(!still_serves(job, found, sets, describer))) {
    found = found_basis(job, sets, describer);
    if (job.world.is_root()) {
      io::FileWriter file(run.basis(), kKind);
      write_record(file, kKind, found);
      file.commit();
    }
  }
  describer.use_basis(std::move(found.basis));
}

double survey_memory(double width, double nodes, double ranks_per_node, double threads) {
  constexpr double kRawCopies = 1.5;  // the sample, and the part of it that is on its way to another rank
  return kRawCopies * kSampledRows * sizeof(float) * width / nodes + ranks_per_node * covariance_bytes(width, threads);
}

}  // namespace imk
