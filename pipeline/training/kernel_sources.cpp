#include "pipeline/training/kernel_sources.hpp"

namespace imk {

KernelSource& KernelSources::source_for(const io::Key& key, const std::function<Encoder()>& make_encoder) {
  if (!source_ || source_key_.value() != key.value()) {
    source_.reset();
    source_ = std::make_unique<KernelSource>(fit_.workspace, make_encoder(), key, *fit_.journal);
    source_key_ = key;
  }
  return *source_;
}

KernelSource& KernelSources::of(std::size_t center_set, std::size_t inner_fold) {
  const Options& options = fit_.options;
  const io::Key key = searches_centers(options) ? fit_.key_with_labels.with(inner_fold)
                                                : fit_.center_key(center_set).with(options.key(Stage::kSelect));
  return source_for(key, [&] {
    CenterSet vocabularies = centers_.sets[center_set];
    if (inner_fold != kNoInnerFold) vocabularies = centers_.discriminative.put_into(vocabularies, inner_fold);
    return Encoder(options, fit_.workspace.store.describer().types(), vocabularies);
  });
}

KernelSource& KernelSources::for_tuning(std::size_t center_set) {
  if (!searches_centers(fit_.options)) return of(center_set);
  return source_for(fit_.key_with_labels.with("inner centers"), [&] {
    const DiscriminativeCenters& discriminative = centers_.discriminative;
    CenterSet vocabularies = centers_.sets[0];
    Indices feature_types = first_indices(vocabularies.size());
    for (std::size_t fold = 0; fold < kInnerFolds; ++fold) {
      const CenterSet without_fold = discriminative.put_into(centers_.sets[0], fold);
      for (std::size_t f = 0; f < discriminative.centers.size(); ++f) {
        if (discriminative.centers[f].empty()) continue;
        vocabularies.push_back(without_fold[f]);
        feature_types.push_back(f);
      }
    }
    return Encoder(fit_.options, fit_.workspace.store.describer().types(), vocabularies, feature_types);
  });
}

}  // namespace imk
