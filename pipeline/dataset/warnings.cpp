#include "pipeline/dataset/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "io/error.hpp"
#include "io/text/text.hpp"

namespace imk {
namespace {

constexpr double kManyWithoutPoints = 0.1;

std::optional<double> number_in(std::string label) {
  std::replace(label.begin(), label.end(), ',', '.');
  if (label.starts_with('+')) label.erase(0, 1);
  return io::parse_number(label);
}

// A normal form, which is equal for labels that differ only in case, in spaces or in how a number is written.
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

// Warns if the labels look like a measurement: many numbers with few images each, or several fractions.
std::string measurement(const ClassSizes& classes) {
  constexpr std::size_t kFewImages = 3, kManyWholeNumbers = 10, kManyFractions = 5;
  std::size_t numbers = 0, fractions = 0, images = 0;
  for (const auto& [name, size] : classes) {
    const auto number = number_in(name);
    numbers += number ? 1 : 0;
    fractions += number && *number != std::floor(*number) ? 1 : 0;
    images += size;
  }
  const bool few_images_each = numbers >= kManyWholeNumbers && images < kFewImages * classes.size();
  if (10 * numbers < 9 * classes.size() || (!few_images_each && fractions < kManyFractions)) return "";
  return fmt::format(
      "the labels look like a measurement, with {} different numbers for {} images ({}), and each becomes a class. imk "
      "does no regression: sort them into a few ranges, or choose another --label-column",
      classes.size(), images, some_names(classes));
}

// Warns if labels look like lists: they are in brackets, or all their parts also occur in other labels.
std::string lists(const ClassSizes& classes) {
  ClassSizes listed;
  for (const char separator : {'|', ';', ',', '+', ' '}) {
    std::map<std::string, std::size_t> uses;
    for (const auto& item : classes) {
      for (const auto& part : io::split(item.first, separator)) ++uses[io::trimmed(part)];
    }
    // Names such as "red apple" share their words too, so a part between spaces must be a whole label.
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

// Lists as "a = b" the consecutive identical copies for which `differs(a, b)` holds.
io::Examples differing_copies(const Job& job, const io::Entries& entries, const Dataset& dataset, const auto& differs) {
  Indices differing;
  for (const std::size_t i : job.world.block(dataset.size())) {
    if (i > 0 && dataset.contents[i] == dataset.contents[i - 1] && differs(i - 1, i)) differing.push_back(i);
  }
  io::Examples pairs(job.world.allreduce_sum(differing.size()));
  if (pairs.count() == 0) return pairs;
  for (const std::size_t i : mpi::smallest(job.world, std::move(differing), io::Examples::kKept)) {
    const io::Entries both = io::fetch_entries(job.world, entries, dataset.entries.subspan(i - 1, 2));
    pairs.show(i, both[0].path + " = " + both[1].path);
  }
  return pairs;
}

io::Examples groups_across_folds(const Job& job, const io::Entries& entries, const Dataset& dataset) {
  if (dataset.protocol < Protocol::kGivenFolds) return io::Examples();
  std::vector<std::pair<std::string, int>> sides;  // a group, and a fold or a side of the split that has it
  for (const io::Entry& entry : entries) {
    const int side = dataset.protocol == Protocol::kSplit ? static_cast<int>(entry.split) : entry.fold;
    if (!entry.group.empty() && dataset.takes(entry)) sides.emplace_back(entry.group, side);
  }
  const auto owner = [&](const auto& side) { return io::Key().with(side.first).value() % job.world.size(); };
  std::map<std::string, std::size_t> counts;
  for (const auto& side : sorted_set(job.world.alltoall(sorted_set(std::move(sides)), owner))) ++counts[side.first];
  io::Examples groups;
  for (const auto& [group, count] : counts) {
    if (count > 1) groups.add(0, group);
  }
  groups.allgather(job.world);
  return groups;
}

io::Examples absent_classes(const Dataset& dataset) {
  io::Examples absent;
  for (const Indices& classes : dataset.absent_classes) {
    for (const std::size_t c : classes) absent.add(c, dataset.classes[c]);
  }
  return absent;
}

}  // namespace

void refuse_other_capitals(const std::vector<std::string>& classes, const std::string& where) {
  std::map<std::string, std::string> spellings;
  for (const std::string& name : classes) {
    const auto [first, fresh] = spellings.try_emplace(io::without_case(name), name);
    if (fresh || first->second == name || name.size() == 1) continue;  // the letters a and A may well be two classes
    throw io::InputError("the classes '{}' and '{}' differ only in capitals; write them alike in {}, or rename one",
                         first->second, name, where);
  }
}

std::vector<std::string> label_warnings(const Job& job, const io::Entries& entries, const Options& options) {
  const ClassSizes classes = class_sizes(job, entries, options);
  if (options.with_unlabelled()) {
    std::vector<std::string> names;
    for (const auto& [name, size] : classes) names.push_back(name);
    refuse_other_capitals(names, options.corpus.labels.empty() ? "the corpus" : io::some_of(options.corpus.labels));
  }
  std::vector warnings{look_alikes(classes), measurement(classes), lists(classes)};
  std::erase(warnings, "");
  return warnings;
}

std::vector<std::string> dataset_warnings(const Job& job, const io::Entries& entries, const Dataset& dataset,
                                          std::size_t without_points, const Options& options) {
  std::vector<std::string> warnings;
  const auto report = [&](const io::Examples& cases, const std::string& what) {
    if (cases.count() > 0) warnings.push_back(fmt::format("{} ({}): {}", what, cases.count(), cases.text()));
  };
  const auto relabelled = [&](auto a, auto b) { return !same_labels(dataset.labels.of(a), dataset.labels.of(b)); };
  const auto crossing = [&](auto a, auto b) {
    return dataset.protocol >= Protocol::kGivenFolds && dataset.folds[a] != dataset.folds[b];
  };
  report(skipped_images(job, entries, /*labelled=*/true), "skipped images");
  if (options.with_unlabelled()) report(skipped_images(job, entries, /*labelled=*/false), "skipped unlabelled images");
  report(absent_classes(dataset), "classes are absent from a fold's training images, and count as missed there");
  report(differing_copies(job, entries, dataset, relabelled), "identical copies have different labels");
  report(differing_copies(job, entries, dataset, crossing),
         "identical copies lie across the given split or folds, which flatters accuracy");
  report(groups_across_folds(job, entries, dataset),
         "groups lie across the given split or folds, which flatters accuracy");
  const auto named = [&](const Indices& images) {
    io::Examples names;
    for (const io::Entry& entry : io::fetch_entries(job.world, entries, pick(dataset.entries, images)))
      names.add(entry.number, entry.path);
    return names;
  };
  report(named(dataset.copies.class_sized),
         "most of a class are near-copies of one image, and are left to lie across folds, which flatters accuracy");
  report(named(dataset.copies.group_merging),
         "copies, such as those of a placeholder or a blank tile, would merge many groups or bags, and are "
         "left to lie across folds. Look at");
  if (!dataset.dropped_classes.empty()) {
    warnings.push_back(fmt::format("dropped classes with fewer than {} images: {}", options.min_class_size,
                                   io::some_of(dataset.dropped_classes, 50)));
  }
  warnings.push_back(no_points_warning(without_points, dataset.size()));
  std::erase(warnings, "");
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
