#include "io/corpus/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "io/corpus/class_doubts.hpp"
#include "io/corpus/corpus.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/names.hpp"
#include "io/text/examples.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using Names = std::set<std::string>;

constexpr const char* kByContainers = "the names of archives or arguments";

bool is_complete(const std::set<Split>& sides) {
  return sides.contains(Split::kTrain) && (sides.contains(Split::kTest) || sides.contains(Split::kValidation));
}

// If only some names have a split word, they must be alike apart from that word. seg_train and seg_test beside seg_pred
// make a split; bullet_train and test_tube among other classes do not.
bool makes_split(const Names& names, bool others_allowed) {
  std::set<Split> all;
  std::map<std::string, std::set<Split>> by_pattern;
  for (const std::string& name : names) {
    const SplitInName found = split_in_name(name);
    all.insert(found.side);
    by_pattern[without_separators(without_digits(found.rest))].insert(found.side);
  }
  if (!all.contains(Split::kNone)) return is_complete(all);
  return others_allowed && std::ranges::any_of(by_pattern, [](const auto& item) { return is_complete(item.second); });
}

// The first step at which the names make a split, which takes a training side and a held-out side.
std::optional<std::size_t> find_split_level(const std::vector<Location>& locations) {
  // Below the class folders, a split must take in every image.
  bool below_classes = false;
  for (std::size_t level = 0;; ++level) {
    Names names, folders;
    for (const Location& location : locations) {
      const bool deep_enough = level < location.steps.size();
      names.insert(deep_enough ? location.steps[level].name : "");
      if (deep_enough && !location.steps[level].is_container) folders.insert(location.steps[level].name);
    }
    if (names.empty() || names == Names{""}) return std::nullopt;
    if (makes_split(names, !below_classes)) return level;
    below_classes = below_classes || folders.size() > 1;
  }
}

// The interpretation of one location's path.
struct Reading {
  Split side = Split::kNone;
  std::vector<Step> folders, containers;  // the steps that may still name the class, outermost first
  std::string side_step, side_name;       // the name that gave the side, and the same without its split word
  bool outside = false;                   // there is a split, and this location is on no side of it
  Step label;
};
using Readings = std::vector<Reading>;

Reading reading_of(const Location& location, std::optional<std::size_t> split_level) {
  Reading reading;
  for (std::size_t level = 0; level < location.steps.size(); ++level) {
    Step step = location.steps[level];
    if (level == split_level) {
      const SplitInName found = split_in_name(step.name);
      reading.side = found.side;
      reading.side_step = step.name;
      reading.side_name = without_separators(found.rest);
    } else {
      step.name = std::string(file_name(step.name));
      (step.is_container ? reading.containers : reading.folders).push_back(std::move(step));
    }
  }
  reading.outside = split_level && reading.side == Split::kNone;
  return reading;
}

// Drops the outermost folder of the `chosen` readings, if they all share it and `says_nothing(name, has_subfolders)`.
template <class Chosen, class SaysNothing>
bool drop_shared_folder(Readings& readings, const Chosen& chosen, const SaysNothing& says_nothing) {
  Names tops;
  bool deeper = false;
  for (const Reading& reading : readings) {
    if (reading.outside || !chosen(reading)) continue;
    tops.insert(reading.folders.empty() ? "" : reading.folders[0].name);
    deeper = deeper || reading.folders.size() > 1;
  }
  if (tops.size() != 1 || tops.begin()->empty() || !says_nothing(*tops.begin(), deeper)) return false;
  for (Reading& reading : readings) {
    if (!reading.outside && chosen(reading)) reading.folders.erase(reading.folders.begin());
  }
  return true;
}

// Drops the folders that only wrap the classes, as in data/corpus/CLASS, seg_train/seg_train/CLASS and val/images.
// Returns the names, like "images" there, that had no class folder below them.
Names drop_wrapping_folders(Readings& readings) {
  Names classless;
  for (bool dropped = true; dropped;) {
    dropped = false;
    for (const Split side : {Split::kTrain, Split::kValidation, Split::kTest, Split::kNone}) {
      const auto of_side = [&](const Reading& reading) { return reading.side == side; };
      dropped |= drop_shared_folder(readings, of_side, [&](const std::string& name, bool deeper) {
        if (is_generic_folder_name(name) && !deeper) classless.insert(name);
        return is_generic_folder_name(name) || (side != Split::kNone && split_in_name(name).side == side);
      });
    }
    dropped |= drop_shared_folder(
        readings, [](const Reading& /*reading*/) { return true; },
        [](const std::string& /*name*/, bool deeper) { return deeper; });
  }
  return classless;
}

// Whether the names are parts of one corpus, like shard-1 and shard-2 or 0000 and 0001, and not classes, like n01440764
// and n01443537.
bool are_numbered_shards(const Names& names) {
  constexpr std::size_t kLeastPadding = 3;
  Names patterns;
  std::set<double> numbers;
  bool called_so = false, padded = true;
  for (const std::string& name : names) {
    const std::size_t end = name.find_last_of(kDigits) + 1, start = name.find_last_not_of(kDigits, end - 1) + 1;
    if (end == 0) return false;
    const std::size_t first = name.find_first_of(kDigits), first_end = name.find_first_not_of(kDigits, first);
    const bool of_total = name.find("-of-") != std::string::npos;
    const std::string number = of_total ? name.substr(first, first_end - first) : name.substr(start, end - start);
    patterns.insert(without_digits(name));
    numbers.insert(parse_number(number).value_or(0));
    padded = padded && number.size() >= kLeastPadding;
    for (const char* word : {"shard", "part", "chunk", "batch", "data", "image", "-of-"}) {
      called_so = called_so || lowercase(name).find(word) != std::string::npos;
    }
  }
  const bool consecutive = *numbers.rbegin() - *numbers.begin() + 1 == static_cast<double>(numbers.size());
  return patterns.size() == 1 && (called_so || (padded && consecutive && *numbers.begin() <= 1));
}

// Labels by the outermost containers whose names differ, as with one tar for each class.
bool label_by_containers(Readings& readings) {
  for (std::size_t level = 0;; ++level) {
    Names names;
    for (const Reading& reading : readings) {
      if (level < reading.containers.size()) names.insert(reading.containers[level].name);
    }
    if (names.empty()) return false;
    if (names.size() == 1 || are_numbered_shards(names)) continue;
    for (Reading& reading : readings) {
      if (level < reading.containers.size()) reading.label = reading.containers[level];
    }
    return true;
  }
}

// Labels by what the sides' names say besides the split, as with cats_train, cats_test, dogs_train and dogs_test.
bool label_by_side_names(Readings& readings) {
  std::map<std::string, std::set<Split>> sides;
  for (const Reading& reading : readings) {
    if (!reading.outside) sides[reading.side_name].insert(reading.side);
  }
  Names on_both;
  for (const auto& [name, sides_of_name] : sides) {
    if (sides_of_name.size() > 1) on_both.insert(name);
  }
  if (on_both.size() < 2 || are_numbered_shards(on_both)) return false;
  for (Reading& reading : readings) reading.label = {reading.side_name};
  return true;
}

// Returns where the labels came from.
std::string find_labels(Readings& readings, bool some_are_given) {
  bool by_folder = false;
  for (Reading& reading : readings) {
    if (reading.outside || reading.folders.empty()) continue;
    reading.label = reading.folders[0];
    by_folder = true;
  }
  if (by_folder) return "class folders";
  if (some_are_given) return "";
  return label_by_containers(readings) || label_by_side_names(readings) ? kByContainers : "";
}

struct Interpretation {
  Readings readings;  // for each location
  Names classless;
  std::string labels;
};

Interpretation interpret(const std::vector<Location>& locations, std::optional<std::size_t> split_level,
                         bool some_are_given) {
  Interpretation found;
  for (const Location& location : locations) found.readings.push_back(reading_of(location, split_level));
  found.classless = drop_wrapping_folders(found.readings);
  found.labels = find_labels(found.readings, some_are_given);
  return found;
}

Interpretation by_names(const std::vector<Location>& locations, bool some_are_given, bool labels_follow) {
  Interpretation found = interpret(locations, find_split_level(locations), some_are_given);
  // If no labels remain beside the split, its folders may be classes that merely have names such as "train".
  if (!some_are_given && !labels_follow && found.labels.empty())
    found = interpret(locations, std::nullopt, some_are_given);
  for (Reading& reading : found.readings) {
    if (is_unlabelled_name(reading.label.name)) found.classless.insert(std::exchange(reading.label.name, ""));
  }
  return found;
}

Interpretation by_class_level(const std::vector<Location>& locations, std::size_t class_level) {
  std::vector<Location> without_classes = locations;
  std::vector<Step> labels(locations.size());
  for (std::size_t p = 0; p < locations.size(); ++p) {
    for (Step& step : without_classes[p].steps) {
      if (step.level != class_level) continue;
      labels[p] = step;
      step.name = "class";
    }
  }
  Interpretation found;
  if (class_level != kNoClassLevel) found.labels = fmt::format("the folders of level {}", class_level);
  const auto split_level = find_split_level(without_classes);
  for (std::size_t p = 0; p < locations.size(); ++p) {
    found.readings.push_back(reading_of(locations[p], split_level));
    found.readings.back().label = labels[p];
  }
  return found;
}

std::vector<NamedImages> labelled_by_names(const std::vector<Location>& locations, const Readings& readings) {
  std::vector<NamedImages> named;
  for (std::size_t p = 0; p < locations.size(); ++p) {
    const Reading& reading = readings[p];
    if (locations[p].without_labels == 0 || reading.outside || reading.label.name.empty()) continue;
    named.push_back({.label = reading.label, .count = locations[p].without_labels});
    if (!reading.folders.empty()) named.back().below.assign(reading.folders.begin() + 1, reading.folders.end());
  }
  return named;
}

// Takes the locations of all ranks, and fills in the label and side that their paths give.
Layout read_names(std::vector<Location>& locations, const LayoutRules& rules, bool some_are_given,
                  const Notify& notify) {
  const Interpretation found = rules.class_level > 0 ? by_class_level(locations, rules.class_level)
                                                     : by_names(locations, some_are_given, rules.labels_follow);
  if (rules.for_training && !rules.labels_follow && rules.class_level == 0) {
    refuse_doubtful_classes(labelled_by_names(locations, found.readings));
  }
  Names sides;
  for (std::size_t p = 0; p < locations.size(); ++p) {
    const Reading& reading = found.readings[p];
    if (reading.side != Split::kNone) sides.insert(reading.side_step);
    locations[p].label = reading.label.name;
    locations[p].side = reading.side;
    locations[p].outside = reading.outside;
  }
  if (!found.classless.empty() && !some_are_given && !rules.labels_follow && found.labels != kByContainers) {
    notify(fmt::format(
        "a folder named '{}' is no class, so the images in it are unlabelled; give their labels with --labels",
        *found.classless.begin()));
  }
  return {found.labels, {sides.begin(), sides.end()}};
}

}  // namespace

void add_locations(const Entries& entries, std::size_t first, bool in_archives, const std::vector<Step>& top,
                   std::vector<Location>& locations) {
  const auto folder_of = [&](std::size_t i) {
    return std::string_view(entries[i].path).substr(0, entries[i].path.rfind('/') + 1);
  };
  for (std::size_t last = first; first < entries.size(); first = last) {
    while (last < entries.size() && folder_of(last) == folder_of(first)) ++last;
    Location& location = locations.emplace_back(Location{top, first, last});
    std::size_t level = 0;
    for (const std::string& name : split(folder_of(first), '/')) {
      if (name.empty()) continue;
      const bool archive = in_archives && is_archive_name(name);
      location.steps.push_back(
          {.name = composed(archive ? std::string(without_extension(name)) : name), .level = archive ? 0 : ++level});
      if (!archive) continue;
      for (Step& step : location.steps) step.is_container = true;
    }
  }
}

Layout read_layout(mpi::Communicator& world, std::vector<Location> locations, const LayoutRules& rules,
                   Entries& entries, const Notify& notify) {
  const auto entries_of = [&](const Location& location) {
    return std::span(entries).subspan(location.first, location.last - location.first);
  };
  for (Location& location : locations) {
    location.without_labels = std::ranges::count_if(entries_of(location), &std::string::empty, &Entry::label);
  }
  const bool some_are_given = !rules.reads_own_labels || any_entry_has(world, entries, &Entry::label);
  Layout layout;
  world.alltoall_and_back(locations, mpi::Communicator::to_root<Location>, [&](std::vector<Location>& all) {
    if (world.is_root()) layout = read_names(all, rules, some_are_given, notify);
  });

  Examples outside;
  for (const Location& location : locations) {
    for (Entry& entry : entries_of(location)) {
      if (entry.split == Split::kNone && entry.fold < 0) entry.split = location.side;
      if (location.outside && entry.split == Split::kNone) {
        outside.add(entry.number, entry.path);
        entry.label.clear();
      } else if (entry.label.empty()) {
        entry.label = location.label;
      }
    }
  }
  for (Entry& entry : entries) {
    if (entry.label == kLeftUnlabelled) entry.label.clear();
  }
  outside.allgather(world);
  if (outside.count() > 0) notify("images outside the train and test folders stay unlabelled: " + outside.text());
  return layout;
}

void settle_split(mpi::Communicator& world, Entries& entries, bool with_unlabelled, const Notify& notify) {
  const auto has_side = [](const Entry& entry) { return entry.split != Split::kNone; };
  const bool fills_sides = with_unlabelled && world.allreduce_or(std::ranges::any_of(entries, has_side));
  std::set<Split> labelled, all;
  for (Entry& entry : entries) {
    if (fills_sides && !has_side(entry)) entry.split = Split::kTrain;
    all.insert(entry.split);
    if (!entry.label.empty()) labelled.insert(entry.split);
  }
  all = mpi::set_union(world, std::move(all));
  labelled = mpi::set_union(world, std::move(labelled));
  const bool tests = labelled.contains(Split::kTest), validates = labelled.contains(Split::kValidation);
  const bool only_trains = labelled == std::set{Split::kTrain} && all.size() > 1;
  if (tests && validates) notify("the validation images join the training images, since there are test images too");
  if (only_trains)
    notify("the held-out images have no labels, so they are left out, and the others are cross-validated");
  if (!only_trains && validates && !tests && all.contains(Split::kTest)) {
    notify("the test images have no labels, so they are left out, and the validation images are held out");
  }
  for (Entry& entry : entries) {
    if (entry.split == Split::kValidation) entry.split = tests ? Split::kTrain : Split::kTest;
    if (only_trains && !(with_unlabelled && entry.label.empty())) entry.split = Split::kNone;
  }
}

}  // namespace imk::io
