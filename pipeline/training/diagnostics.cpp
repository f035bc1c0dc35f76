#include "pipeline/training/diagnostics.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/training/tuning/cross_validation.hpp"

namespace imk {

void describe(io::Like<Approximation> auto& record, const auto& member) {
  member("images", record.images);
  member("landmarks", record.landmarks);
  member("exact", record.exact);
  member("approximate", record.approximate);
}

namespace {

ImageGram gram_of(const Indices& images, KernelSources& kernels, const Tuning& tuning) {
  return {images, kernels.of(0).gram(images, tuning.terms(0)).matrix(only_layer())};
}

}  // namespace

ImageGram gram_sample(const FitContext& fit, KernelSources& kernels, const Tuning& tuning) {
  constexpr std::size_t kGramImages = 208;
  const auto timer = fit.job.time("report");
  Indices images = fit.workspace.sample_of(fit.train, kGramImages, fit.options.seed);
  const Targets& labels = fit.workspace.dataset.labels;
  std::ranges::stable_sort(images, [&](std::size_t a, std::size_t b) {
    return std::ranges::lexicographical_compare(labels.of(a), labels.of(b));
  });
  return gram_of(images, kernels, tuning);
}

ImageGram full_gram(const FitContext& fit, KernelSources& kernels, const Tuning& tuning) {
  const Dataset& dataset = fit.workspace.dataset;
  return gram_of(dataset.corpus_order(first_indices(dataset.size())), kernels, tuning);
}

std::optional<Approximation> measure_approximation(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                                   const Svms& svms) {
  const TuningSample& sample = fit.tuning_sample;
  const std::vector<int> folds = sorted_set(sample.folds);
  if (svms.are_dual || folds.size() < 2) return std::nullopt;
  const auto timer = fit.job.time("report");
  const io::Key key = decisions_key(fit, svms).with(fit.tuning_key());
  return root_record(fit.job, fit.workspace.run.fits(), "approximation", key, [&] {
    // With all the fit's landmarks, the few images of the inner folds would be solved exactly. So the landmarks shrink
    // in proportion to the images.
    const auto train_size = static_cast<double>(fit.train.size());
    const double fraction = kInnerTrainShare * static_cast<double>(sample.images.size()) / train_size;
    Plan plan = fit.plan;
    plan.landmarks = whole(std::ceil(fraction * std::min(static_cast<double>(plan.landmarks), train_size)));

    Matrix values;
    Indices held_out;
    for (const int fold : folds) {
      append_rows(values, decide_inner_fold(fit, kernels, tuning, plan, fold));
      std::ranges::copy(sample.images_of_fold(fold), std::back_inserter(held_out));
    }
    if (!fit.job.world.is_root()) return Approximation();
    return Approximation{.images = sample.images.size(),
                         .landmarks = plan.landmarks,
                         .exact = std::ranges::max(tuning.scores),
                         .approximate = held_out_score(values, fit.workspace.labels(held_out), fit.options.balance)};
  });
}

}  // namespace imk
