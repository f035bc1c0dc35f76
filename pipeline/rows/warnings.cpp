#include "pipeline/rows/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "io/text.hpp"

namespace imk {
namespace {

using ClassSizes = std::map<std::string, std::size_t>;

constexpr double kManyWithoutPoints = 0.1;

std::optional<double> number_in(std::string label) {
  std::replace(label.begin(), label.end(), ',', '.');
  if (label.starts_with('+')) label.erase(0, 1);
  return io::parse_number(label);
}

// The same for labels that differ only in case, in spaces or in how a number is written.
std::string plain_spelling(const std::string& label) {
  std::string letters = io::without_case(label);
  std::erase_if(letters, [](char letter) { return letter == ' ' || letter == '_' || letter == '\t'; });
  const auto number = label.find('_') == std::string::npos ? number_in(letters) : std::nullopt;
  return number ? fmt::format("{}", *number) : letters;
}

std::string some_names(const ClassSizes& classes) {
  std::vector<std::string> names;
  for (const auto& item : classes) names.push_back("'" + item.first + "'");
  return io::some_of(names, 3);
}

std::string look_alikes(const ClassSizes& classes) {
  std::map<std::string, std::string> spellings;
  std::vector<std::string> pairs;
  for (const auto& [name, size] : classes) {
    const auto [first, fresh] = spellings.try_emplace(plain_spelling(name), name);
    if (!fresh) pairs.push_back(fmt::format("'{}' and '{}'", first->second, name));
  }
  if (pairs.empty()) return "";
  return "labels that differ only in capitals, spaces or the spelling of a number are kept apart: " +
         io::some_of(pairs, 20);
}

// Numbers with few images each: many of them, or some that are not whole.
std::string measurement(const ClassSizes& classes) {
  constexpr std::size_t kFewImages = 3, kManyWholeNumbers = 10, kManyFractions = 5;
  std::size_t numbers = 0, fractions = 0, images = 0;
  for (const auto& [name, size] : classes) {
    const auto number = number_in(name);
    numbers += number ? 1 : 0;
    fractions += number && *number != std::floor(*number) ? 1 : 0;
    images += size;
  }
  const bool thinly_spread = numbers >= kManyWholeNumbers && images < kFewImages * classes.size();
  if (10 * numbers < 9 * classes.size() || (!thinly_spread && fractions < kManyFractions)) return "";
  return fmt::format(
      "the labels look like a measurement, with {} different numbers for {} images ({}), and each becomes a class. imk "
      "does no regression: sort them into a few ranges, or choose another --label-column",
      classes.size(), images, some_names(classes));
}

// Labels in brackets, or made of parts that are each a label, or each a part of other labels too.
std::string lists(const ClassSizes& classes) {
  ClassSizes listed;
  for (const char separator : {'|', ';', ',', '+', ' '}) {
    std::map<std::string, std::size_t> uses;
    for (const auto& item : classes) {
      for (const auto& part : io::split(item.first, separator)) ++uses[io::trimmed(part)];
    }
    // Names such as "red apple" share their words too, so between spaces a part must be a label of its own.
    const auto is_label = [&](const std::string& part) {
      return separator == ' ' ? classes.contains(part) : !io::trimmed(part).empty() && uses[io::trimmed(part)] > 1;
    };
    for (const auto& [name, size] : classes) {
      const auto parts = io::split(name, separator);
      const bool bracketed = name.starts_with('[') && name.ends_with(']');
      const bool of_labels =
          parts.size() > 1 && (separator == '|' || std::all_of(parts.begin(), parts.end(), is_label));
      if (bracketed || of_labels) listed[name] = size;
    }
  }
  if (listed.empty() || 20 * listed.size() < classes.size()) return "";
  return fmt::format(
      "{} labels look like lists of several labels ({}). Each list becomes a class, unless you give --multi-label and "
      "write it as a|b",
      listed.size(), some_names(listed));
}

}  // namespace

std::vector<std::string> label_warnings(const io::Entries& entries, const Options& options) {
  ClassSizes classes;
  for (const io::Entry& entry : entries) {
    if (entry.label.empty()) continue;
    for (const std::string& name : label_names(entry.label, !options.several_labels())) ++classes[name];
  }
  std::vector warnings{look_alikes(classes), measurement(classes), lists(classes)};
  std::erase(warnings, "");
  return warnings;
}

std::vector<std::string> dataset_warnings(const io::Entries& entries, const Dataset& dataset,
                                          const ShardInventory& store, const Options& options) {
  std::vector<std::string> unusable, relabelled, crossing, absent, warnings;
  for (const io::Entry& entry : entries) {
    if (!entry.label.empty() && !entry.problem.empty()) {
      unusable.push_back(fmt::format("{} ({})", entry.path, entry.problem));
    }
  }
  std::vector<std::set<int>> class_folds(dataset.classes.size());
  std::map<std::string_view, int> group_folds;
  std::set<std::string> split_groups;
  for (std::size_t i = 0; i < dataset.size(); ++i) {
    const io::Entry& entry = entries[dataset.entries[i]];
    if (!entry.group.empty() &&
        group_folds.try_emplace(entry.group, dataset.folds[i]).first->second != dataset.folds[i]) {
      split_groups.insert(entry.group);
    }
    for (const int label : dataset.labels.of(i)) class_folds[label].insert(dataset.folds[i]);
    if (i == 0 || dataset.contents[i] != dataset.contents[i - 1]) continue;
    const std::string pair = entries[dataset.entries[i - 1]].path + " = " + entry.path;
    if (!same_labels(dataset.labels.of(i), dataset.labels.of(i - 1))) relabelled.push_back(pair);
    if (dataset.folds[i] != dataset.folds[i - 1]) crossing.push_back(pair);
  }
  for (std::size_t c = 0; c < class_folds.size(); ++c) {
    if (class_folds[c].size() == 1 && !class_folds[c].contains(-1)) absent.push_back(dataset.classes[c]);
  }
  const auto report = [&](const std::vector<std::string>& cases, const std::string& what) {
    if (!cases.empty()) warnings.push_back(fmt::format("{} ({}): {}", what, cases.size(), io::some_of(cases)));
  };
  report(unusable, "skipped images");
  report(absent, "classes are absent from a fold's training images, and count as missed there");
  report(relabelled, "identical copies have different labels");
  report(crossing, "identical copies lie across the given split or folds, which flatters accuracy");
  report({split_groups.begin(), split_groups.end()},
         "groups lie across the given split or folds, which flatters accuracy");
  if (!dataset.dropped_classes.empty()) {
    warnings.push_back(fmt::format("dropped classes with fewer than {} images: {}", options.min_class_size,
                                   io::some_of(dataset.dropped_classes, 50)));
  }
  const auto blank = std::count_if(dataset.contents.begin(), dataset.contents.end(), [&](std::uint64_t content) {
    return store.status(content) == io::ImageStatus::kNoPoints;
  });
  if (std::string warning = no_points_warning(blank, dataset.size()); !warning.empty())
    warnings.push_back(std::move(warning));
  return warnings;
}

std::string no_points_warning(std::size_t without_points, std::size_t images) {
  if (static_cast<double>(without_points) <= kManyWithoutPoints * static_cast<double>(images)) return "";
  return fmt::format(
      "the features found no points in {} of {} images, and see next to nothing of them. They are blank, tiny or very "
      "smooth; check --bands and --range, or train with --features patches",
      without_points, images);
}

}  // namespace imk
