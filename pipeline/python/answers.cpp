#include "pipeline/python/answers.hpp"

#include <atomic>

#include "io/error.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/model/entry_description.hpp"

namespace imk {
namespace {

constexpr std::size_t kLargestChunk = 96;

// Returns the places of a bag's files, in the order of their descriptors.
Indices describe_bag(const Describer& describer, const std::vector<io::Path>& files, Description& out) {
  io::EntryReader reader;
  io::Entry bag;
  for (const io::Path& file : files) {
    io::Entry& member = bag.members.emplace_back(io::file_entry(file, file));
    member.number = bag.members.size() - 1;
    member.rows = reader.open_set(member)->rows();
  }
  describe_entry(describer, reader, bag, out);
  Indices places;
  for (const io::Entry& member : bag.members) places.push_back(member.number);
  return places;
}

void describe_input(const Describer& describer, const Input& input, Description& out, Indices& members) try {
  if (const auto* files = std::get_if<std::vector<io::Path>>(&input)) {
    members = describe_bag(describer, *files, out);
    return;
  }
  if (const auto* path = std::get_if<io::Path>(&input)) {
    io::EntryReader reader;
    io::Entry entry = io::file_entry(*path, *path);
    return describe_entry(describer, reader, entry, out);
  }
  if (const auto* file = std::get_if<std::string>(&input))
    return describer.describe(std::as_bytes(std::span(*file)), out);
  const auto& array = std::get<cv::Mat>(input);
  if (describer.imported_dimension() == 0) return describer.describe_pixels(array, out);
  describer.describe(io::SetInMemory({array.ptr<float>(), array.total()}, describer.imported_dimension()), out);
} catch (const io::BadImage& bad) {
  out = {std::vector<DescriptorSet>(describer.stored_type_count()), bad.what()};
}

}  // namespace

Answers decide_all(const Classifier& classifier, std::span<const Input> inputs, const StopCheck& check) {
  Answers answers{Matrix(inputs.size(), classifier.classes().size()), std::vector<std::string>(inputs.size()),
                  std::vector<std::string>(inputs.size())};
  if (const GpuNetwork* gpu = classifier.describer().start_gpu(/*place=*/0))
    set_thread_count(thread_count() + gpu->waiting_threads());
  const std::size_t even_count = round_up(divide_up(inputs.size(), kLargestChunk), thread_count());
  // Files of sets have no bound on their size, so a thread takes one at a time.
  const auto is_array = [](const Input& input) { return std::holds_alternative<cv::Mat>(input); };
  const bool singly = classifier.describer().imported_dimension() > 0 && !std::ranges::all_of(inputs, is_array);
  const std::size_t count = singly ? inputs.size() : std::min(inputs.size(), even_count);
  std::atomic<std::size_t> without_points = 0, far_from_range = 0;
  parallel_for(count, [&](std::size_t number) {
    const Range chunk{number * inputs.size() / count, (number + 1) * inputs.size() / count};
    io::Shard shard = classifier.describer().empty_shard();
    Description description;
    Indices members;
    for (std::size_t i = chunk.first; i < chunk.last; ++i) {
      check();
      describe_input(classifier.describer(), inputs[i], description, members);
      append_image(shard, /*content=*/0, description);
      answers.problems[i] = description.problem;
      answers.differences[i] = classifier.model().input_kinds.difference(
          description.inputs, classifier.describer().imported_dimension() > 0);
      if (description.far_from_range) ++far_from_range;
      if (static_cast<io::ImageStatus>(shard.statuses.back()) == io::ImageStatus::kNoPoints) ++without_points;
    }
    std::ranges::copy(classifier.decision_values(shard).values, answers.values.at(chunk.first));
  });
  const std::size_t alike = std::ranges::count(answers.differences, "");
  if (!classifier.model().input_kinds.are_many(inputs.size() - alike, inputs.size())) answers.differences.clear();
  answers.without_points = without_points;
  answers.far_from_range = far_from_range;
  return answers;
}

Explained explain_all_classes(const Classifier& classifier, const Input& input) {
  std::ignore = classifier.describer().start_gpu(/*place=*/0);
  Description description;
  Indices members;
  describe_input(classifier.describer(), input, description, members);
  if (!description.problem.empty()) throw io::BadImage("{}", description.problem);
  io::Shard shard = classifier.describer().empty_shard();
  append_image(shard, /*content=*/0, description);
  return {classifier.explain({shard, 0}, first_indices(classifier.classes().size())), members};
}

}  // namespace imk
