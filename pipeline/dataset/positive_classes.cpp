#include "pipeline/dataset/positive_classes.hpp"

#include "io/error.hpp"
#include "io/text/text.hpp"

namespace imk {

Indices find_positive_classes(const Options& options, const Dataset& dataset) {
  const std::vector<std::string>& classes = dataset.classes;
  const auto number_of = [&](const std::string& name) {
    return static_cast<std::size_t>(std::ranges::find(classes, io::as_utf8(io::clean_label(name))) - classes.begin());
  };
  Indices numbers;
  std::string name;  // grows part by part, since a class name may contain commas
  for (const std::string& part : io::split(options.positive, ',')) {
    name += name.empty() ? part : "," + part;
    if (number_of(name) < classes.size()) numbers.push_back(number_of(std::exchange(name, "")));
  }
  if (!options.positive.empty() && number_of(options.positive) < classes.size()) {
    numbers = {number_of(options.positive)};
  } else if (!io::trimmed(name).empty() || numbers.empty() != options.positive.empty()) {
    throw io::InputError("--positive: no class is named '{}'; choose among {}", io::split(name, ',')[0],
                         io::some_of(classes, /*most=*/20));
  }
  numbers = sorted_set(std::move(numbers));
  if (numbers.size() == classes.size() && dataset.labels.exclusive()) {
    throw io::InputError("--positive names every class, so every image would be flagged; leave out the harmless ones");
  }
  return numbers;
}

}  // namespace imk
