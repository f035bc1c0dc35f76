#include "pipeline/python/answers.hpp"

#include <atomic>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "pipeline/arrays/parallel.hpp"

namespace imk {
namespace {

constexpr std::size_t kLargestChunk = 96;

void describe_input(const Describer& describer, const Input& input, Description& out) try {
  if (const auto* path = std::get_if<io::Path>(&input)) {
    return describer.describe(io::EntryReader().read(io::file_entry(*path, *path)), out);
  }
  if (const auto* file = std::get_if<std::string>(&input))
    return describer.describe(std::as_bytes(std::span(*file)), out);
  const auto& array = std::get<cv::Mat>(input);
  if (describer.imported_dimension() == 0) return describer.describe_pixels(array, out);
  describer.describe(std::as_bytes(std::span(array.ptr<float>(), array.total())), out);
} catch (const io::BadImage& bad) {
  out = {std::vector<DescriptorSet>(describer.stored_type_count()), bad.what()};
}

}  // namespace

Answers decide_all(const Classifier& classifier, std::span<const Input> inputs, const StopCheck& check) {
  Answers answers{Matrix(inputs.size(), classifier.classes().size()), std::vector<std::string>(inputs.size())};
  const std::size_t even_count = round_up(divide_up(inputs.size(), kLargestChunk), thread_count());
  const std::size_t count = std::min(inputs.size(), even_count);
  std::atomic<std::size_t> without_points = 0, far_from_range = 0;
  parallel_for(count, [&](std::size_t number) {
    const Range chunk{number * inputs.size() / count, (number + 1) * inputs.size() / count};
    io::Shard shard = classifier.describer().empty_shard();
    Description description;
    for (std::size_t i = chunk.first; i < chunk.last; ++i) {
      check();
      describe_input(classifier.describer(), inputs[i], description);
      append_image(shard, /*content=*/0, description);
      answers.problems[i] = description.problem;
      if (description.far_from_range) ++far_from_range;
      if (static_cast<io::ImageStatus>(shard.statuses.back()) == io::ImageStatus::kNoPoints) ++without_points;
    }
    std::ranges::copy(classifier.decision_values(shard).values, answers.values.at(chunk.first));
  });
  answers.without_points = without_points;
  answers.far_from_range = far_from_range;
  return answers;
}

std::vector<Evidence> explain_all_classes(const Classifier& classifier, const Input& input) {
  Description description;
  describe_input(classifier.describer(), input, description);
  if (!description.problem.empty()) throw io::BadImage("{}", description.problem);
  io::Shard shard = classifier.describer().empty_shard();
  append_image(shard, /*content=*/0, description);
  return classifier.explain({shard, 0}, first_indices(classifier.classes().size()));
}

}  // namespace imk
