#include "pipeline/model/similar_images.hpp"

#include "pipeline/arrays/parallel.hpp"

namespace imk {
namespace {

// Keeps the `count` best images, each once, although an image may support several center sets, and in several views.
void offer(const SimilarImage& image, std::size_t count, std::vector<SimilarImage>& best) {
  if (best.size() == count && image.similarity <= best.back().similarity) return;
  const auto same = std::ranges::find(best, image.image, &SimilarImage::image);
  if (same != best.end() && same->similarity >= image.similarity) return;
  if (same != best.end()) best.erase(same);
  const auto worse = [&](const SimilarImage& kept) { return kept.similarity < image.similarity; };
  best.insert(std::find_if(best.begin(), best.end(), worse), image);
  if (best.size() > count) best.pop_back();
}

}  // namespace

SimilarImages::SimilarImages(const Classifier& classifier) : classifier_(classifier) {
  const std::vector<ModelPart>& parts = classifier.model().parts;
  for (std::size_t p = 0; p < parts.size(); ++p) {
    const Encoder& encoder = classifier.encoder(p);
    auto& values = self_values_.emplace_back(parts[p].ranges()[0].support.size());
    parallel_for(values.size(), [&](std::size_t s) {
      for (const KernelTerm& term : parts[p].terms) {
        const Encoding encoding = parts[p].support[term.feature].encoding_of(s, encoder.dimension(term.feature));
        const Encoded image{std::vector<Encodings>(parts[p].support.size(), Encodings{encoding})};
        values[s] += encoder.self_value({term}, image, 0);
      }
    });
  }
}

std::vector<std::vector<SimilarImage>> SimilarImages::find(const io::Shard& images, std::size_t count) const {
  std::vector<std::vector<SimilarImage>> best(images.contents.size());
  const Indices slots = usable_slots(images);
  const Model& model = classifier_.model();
  const auto original_of = [&](std::size_t row) {
    return model.options.views > 1 ? row % model.training_images.size() : row;
  };
  for (std::size_t p = 0; p < self_values_.size(); ++p) {
    const ModelPart& part = classifier_.model().parts[p];
    EncodedBatch batch(classifier_.encoder(p), part.terms);
    std::vector<float> query_self_values;
    for (const std::size_t slot : slots) {
      batch.add({images, slot});
      query_self_values.push_back(classifier_.encoder(p).self_value(part.terms, batch.views, query_self_values.size()));
    }
    for (const Range run : runs_of(self_values_[p].size(), kSupportRun)) {
      const std::vector<float> values = classifier_.kernel_values(p, {run, part.terms}, batch.views);
      for (std::size_t s = run.first; s < run.last; ++s) {
        const float* row = values.data() + (s - run.first) * slots.size();
        for (std::size_t i = 0; i < slots.size(); ++i) {
          const double cosine = similarity(row[i], self_values_[p][s], query_self_values[i]);
          offer({original_of(part.svms.support[s]), part.paths[s], cosine}, count, best[slots[i]]);
        }
      }
    }
  }
  return best;
}

}  // namespace imk
