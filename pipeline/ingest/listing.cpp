#include "pipeline/ingest/listing.hpp"

#include <fmt/format.h>

#include "io/corpus/bags.hpp"
#include "io/corpus/set_listing.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/dataset/distributed_sample.hpp"

namespace imk {
namespace {

// A stratified subset of --limit entries. It is drawn by file name, so that no image outside it has to be read.
io::Entries subset_of(Job& job, io::Entries entries, const Options& options) {
  if (job.world.allreduce_sum(entries.size()) == 0) return entries;
  using Stratum = std::tuple<std::string, io::Split, int>;  // label, split and fold
  std::set<Stratum> strata;
  for (const io::Entry& entry : entries) strata.emplace(entry.label, entry.split, entry.fold);
  strata = mpi::set_union(job.world, std::move(strata));
  const std::vector<Stratum> all_strata(strata.begin(), strata.end());

  std::vector<int> local_strata;
  std::vector<std::uint64_t> local_keys;
  for (const io::Entry& entry : entries) {
    local_strata.push_back(static_cast<int>(place_in(all_strata, {entry.label, entry.split, entry.fold})));
    local_keys.push_back(io::Key().with(entry.label, io::Path(entry.path).filename().string()).value());
  }
  const Sampling how{.size = options.limit, .least_of_class = 1, .seed = options.seed};
  const Indices chosen = distributed_sample(job, Targets(std::move(local_strata)), all_strata.size(), local_keys, how);
  std::size_t place = job.world.exscan_sum(entries.size());
  io::Entries subset;
  for (io::Entry& entry : entries) {
    if (std::ranges::binary_search(chosen, place++)) subset.push_back(std::move(entry));
  }
  return subset;
}

// Applies --limit to the labelled entries, and with --with-unlabelled also to the others.
io::Entries limited(Job& job, io::Entries entries, const Options& options) {
  io::Entries labelled, unlabelled;
  for (io::Entry& entry : entries) {
    if (!entry.label.empty() || options.with_unlabelled())
      (entry.label.empty() ? unlabelled : labelled).push_back(std::move(entry));
  }
  entries = subset_of(job, std::move(labelled), options);
  std::ranges::move(subset_of(job, std::move(unlabelled), options), std::back_inserter(entries));
  entries = mpi::sample_sort(job.world, std::move(entries), &io::Entry::number);
  io::number_entries(job.world, entries);
  return io::rebalance(job.world, std::move(entries));
}

}  // namespace

io::Corpus list_inputs(Job& job, const std::vector<std::string>& corpus, const Options& options, bool needs_labels) {
  const auto timer = job.time("index");
  io::CorpusSource source = options.corpus;
  source.paths = corpus;
  source.needs_labels = source.columns.for_training = needs_labels;
  io::Corpus listed = io::list_corpus(job.world, source, std::bind_front(&Job::warn, &job));
  job.note("layout: " + listed.layout);
  io::Entries& entries = listed.entries;
  entries = examples_of(job, std::move(entries), options);
  const std::size_t examples = job.world.allreduce_sum(entries.size());
  if (!source.columns.bag.empty())
    job.note(fmt::format("by '{}', they are {}", source.columns.bag, io::counted(examples, "bag")));
  if (options.limit > 0 && options.limit < examples) entries = limited(job, std::move(entries), options);
  entries = io::out_of_bags(job.world, std::move(entries));
  io::measure_sets(job.world, entries, needs_labels, options.with_unlabelled());
  return listed;
}

io::Entries examples_of(const Job& job, io::Entries inputs, const Options& options) {
  if (options.corpus.columns.bag.empty()) return inputs;
  return io::in_bags(job.world, std::move(inputs), options.several_labels());
}

void refuse_answers_for_other_images(const Job& job, const io::Path& sheet, const io::Entries& examples) {
  std::vector<std::uint64_t> shown;
  for (const io::PageAnswer& answer :
       job.world.is_root() ? io::read_page_answers(sheet) : std::vector<io::PageAnswer>()) {
    if (answer.has_label) shown.push_back(answer.content);
  }
  std::vector<mpi::Keyed<bool>> present;
  for (const io::Entry& example : examples) present.push_back({example.content, true});
  const std::size_t others =
      std::ranges::count(mpi::look_up(job.world, std::move(present), shown), std::optional<bool>());
  if (2 * others <= shown.size()) return;
  throw io::InputError(
      "{}: {} of its {} were given to other images than those that have these paths here. If it is another project's, "
      "leave it out; if the images were only saved anew, delete its column 'hash'",
      sheet.string(), others, io::counted(shown.size(), "label"));
}

Indices entries_where(const io::Entries& entries, const std::function<bool(const io::Entry&)>& test) {
  Indices positions;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (test(entries[i])) positions.push_back(i);
  }
  return positions;
}

}  // namespace imk
