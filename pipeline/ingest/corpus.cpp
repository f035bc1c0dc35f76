#include "pipeline/ingest/corpus.hpp"

#include "io/text/text.hpp"
#include "pipeline/dataset/copy_units.hpp"
#include "pipeline/ingest/copy_search.hpp"
#include "pipeline/ingest/describing.hpp"
#include "pipeline/ingest/image_size.hpp"
#include "pipeline/ingest/input_samples.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/ingest/range_survey.hpp"

namespace imk {
namespace {

void make_bags(const Job& job, const Options& options, Corpus& corpus) {
  if (!options.corpus.columns.bag.empty()) corpus.bags = examples_of(job, corpus.inputs(), options);
}

}  // namespace

Corpus open_corpus(Job& job, Index index, Config& config, const std::function<Options(const Config&)>& options_of,
                   std::size_t known_bands) {
  Corpus corpus{.index = std::move(index)};
  const io::Entries sample = sample_by_file_size(job, corpus.inputs());
  fit_preset_to_inputs(job, corpus.inputs(), sample, options_of(config).reading, config);
  const Options options = options_of(config);
  const Describer& describer =
      corpus.describer.emplace(make_describer(job, options, corpus.inputs(), sample, known_bands, corpus.network));
  if (corpus.index.listed) warn_of_squeezing(job, sample, describer.reading(), describer.remarks().input_aspect);
  make_bags(job, options, corpus);
  return corpus;
}

void hash_corpus(Job& job, const io::RunDirectory& run, const Options& options, Corpus& corpus) {
  if (corpus.index.listed) {
    update_index(job, run, corpus.index.table);
    make_bags(job, options, corpus);  // again, now that their members have hashes
  }
  survey_range(job, run, corpus.inputs(), corpus.index.listed, corpus.describer.value());
}

void skip_undecodable(const Job& job, const ShardInventory& shards, const Options& options, Corpus& corpus) {
  io::Entries& examples = corpus.examples();
  const std::vector<std::optional<std::string>> reasons = shards.reasons(io::contents_of(examples));
  bool skipped = false;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    if (!reasons[i] || !corpus.dataset.takes(examples[i])) continue;
    examples[i].problem = *reasons[i];
    skipped = true;
  }
  // With too many skipped, the caller's message is more to the point than any that a new dataset might give.
  if (job.world.allreduce_or(skipped) && too_many_skipped(job, examples, options).empty()) {
    corpus.dataset = make_dataset(job, examples, options);
  }
}

void group_copies(Job& job, const io::RunDirectory& run, const ShardInventory& shards, const Options& options,
                  Corpus& corpus) {
  const Shared<DatasetInput> inputs = inputs_of(job, corpus.examples(), corpus.dataset);
  const CopySearch search{job, run, corpus.inputs(), corpus.dataset, inputs, shards};
  join_copies(job, inputs, options.joins_near_copies ? find_near_copies(search) : NearCopies(), options,
              corpus.dataset);
  if (const Copies& copies = corpus.dataset.copies; copies.were_looked_for && copies.images > 0) {
    job.note(fmt::format("{} images are copies or near-copies, in {}", copies.images,
                         io::counted(copies.groups.size(), "group")));
  }
}

}  // namespace imk
