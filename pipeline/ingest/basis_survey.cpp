#include "pipeline/ingest/basis_survey.hpp"

#include "io/error.hpp"
#include "io/store/record.hpp"
#include "mpi/communicator/tables.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/ingest/basis_fitting.hpp"
#include "pipeline/model/stored_bases.hpp"

namespace imk {
namespace {

constexpr const char* kKind = "basis";

// A run folder keeps all bases that it has fitted, since shards in any of them may come into use again.
struct KeptBases {
  Bases bases;
  Contents sample;
  std::uint64_t extraction = 0;  // the key of the options and the network that made the images' cells; 0 for sets
};

std::vector<KeptBases> read_kept_bases(const io::Path& path) try {
  const io::FileReader file(path, kKind);
  std::vector<KeptBases> all(file.version() == 4 ? 1 : file.read<std::size_t>("count").at(0));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string group = file.version() == 4 ? "basis" : std::to_string(i);
    all[i].bases = read_bases(file, group, /*of_format_4=*/"basis/basis");
    read_record(file, group + "/sets", all[i].sample);
    if (file.version() > 4) read_record(file, group + "/extraction", all[i].extraction);
  }
  return all;
} catch (const io::DamagedFile&) {
  return {};
}

void write_kept_bases(const io::Path& path, const std::vector<KeptBases>& all) {
  io::FileWriter file(path, kKind);
  write_record(file, "count", all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string group = std::to_string(i);
    write_bases(file, group, all[i].bases);
    write_record(file, group + "/sets", all[i].sample);
    write_record(file, group + "/extraction", all[i].extraction);
  }
  file.commit();
}

bool covers_all_types(const Bases& bases, const Describer& describer) {
  return std::ranges::all_of(pick(describer.types(), describer.types_with_bases()), [&](const FeatureType& type) {
    if (!bases.contains(type.name)) return false;
    const Matrix& axes = bases.at(type.name).axes;
    return axes.rows == type.basis->axes.rows && axes.columns == type.dimension;
  });
}

// Collective. Whether bases that were fitted on `sample` still suit the corpus, for which a new sample would have
// `new_size` inputs.
bool suits_corpus(const Job& job, const Contents& sample, std::size_t new_size, const io::Entries& inputs,
                  bool of_sets) {
  std::set<std::uint64_t> training, held_out;
  for (const io::Entry& input : inputs) {
    if (!std::ranges::binary_search(sample, input.content)) continue;
    (input.split == io::Split::kTest ? held_out : training).insert(input.content);
  }
  training = mpi::set_union(job.world, std::move(training));
  held_out = mpi::set_union(job.world, std::move(held_out));
  // New bases would send every image through the network again. So those of cells are given up only if their sample
  // was a small trial, or from another corpus.
  if (!of_sets) return 2 * sample.size() > new_size && !(training.empty() && held_out.empty());
  return std::ranges::includes(training, held_out) && 2 * training.size() > std::max(sample.size(), new_size);
}

std::vector<io::Shard> shards_of(std::vector<DescribedGroup> groups, const Describer& describer) {
  std::vector<io::Shard> shards(groups.size(), describer.empty_shard());
  parallel_for(groups.size(), [&](std::size_t g) {
    auto [contents, descriptions] = std::move(groups[g]);
    for (std::size_t i = 0; i < contents.size(); ++i) {
      describer.project_onto_bases(descriptions[i]);
      append_image(shards[g], contents[i], descriptions[i]);
    }
  });
  return shards;
}

}  // namespace

std::vector<io::Shard> survey_bases(Job& job, const io::RunDirectory& run, const io::Entries& inputs,
                                    const Bases* inherited, Describer& describer) {
  if (describer.types_with_bases().empty()) return {};
  const bool of_sets = describer.imported_dimension() > 0;
  const auto timer = job.time(of_sets ? "index" : "extract");
  const std::uint64_t extraction = of_sets ? 0 : describer.key().value();
  const io::Entries sample = sample_for_bases(job, inputs, describer);
  std::vector<KeptBases> kept = read_kept_bases(run.basis());
  if (job.world.allreduce_or(kept.empty())) kept.clear();
  const auto suitable = std::ranges::find_if(kept, [&](const KeptBases& one) {
    return one.extraction == extraction && covers_all_types(one.bases, describer) &&
           suits_corpus(job, one.sample, sample.size(), inputs, of_sets);
  });
  if (suitable != kept.end()) {
    Bases bases = inherited != nullptr ? *inherited : Bases();
    bases.merge(suitable->bases);
    describer.use_bases(bases);
    return {};
  }

  // A folder without bases of its own adopts those of the model, so that a later run can use the update's shards.
  BasisFit fit = inherited != nullptr ? BasisFit{.bases = *inherited, .sample = io::contents_of(sample)}
                                      : fit_bases(job, sample, describer.with_signatures());
  describer.use_bases(fit.bases);
  if (job.world.is_root() && !fit.bases.empty() && (inherited == nullptr || !of_sets)) {
    kept.push_back({.bases = fit.bases, .sample = fit.sample, .extraction = extraction});
    write_kept_bases(run.basis(), kept);
  }
  return shards_of(std::move(fit.described), describer);
}

}  // namespace imk
