#include "io/corpus/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "io/corpus/class_doubts.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/split_level.hpp"
#include "io/text/examples.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using Kind = Step::Kind;
using Names = std::set<std::string>;

constexpr const char* kByHolders = "the names of archives or arguments";

// What is known of a place while its names are read.
struct Reading {
  Split side = Split::kNone;
  std::vector<Step> folders, holders;  // those that may still name its class, outermost first
  std::string side_step, side_name;    // the name that gave the side, and that without its split word
  bool outside = false;                // of a split that others make
  Step label;
};
using Readings = std::vector<Reading>;

Reading reading_of(const Place& place, std::optional<std::size_t> split_level) {
  Reading reading;
  for (std::size_t level = 0; level < place.steps.size(); ++level) {
    const auto& [name, kind, folder_level] = place.steps[level];
    if (level == split_level) {
      const SplitInName found = split_in_name(name);
      reading.side = found.side;
      reading.side_step = name;
      reading.side_name = without_separators(found.rest);
    } else {
      (kind == Kind::kFolder ? reading.folders : reading.holders)
          .push_back({std::string(file_name(name)), kind, folder_level});
    }
  }
  reading.outside = split_level && reading.side == Split::kNone;
  return reading;
}

// Drops the first folder of the chosen places, if they all share it and it `says_nothing`.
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

// As in data/corpus/CLASS, seg_train/seg_train/CLASS and val/images. Returns those like the last, which left no class.
Names drop_wrapping_folders(Readings& readings) {
  Names classless;
  for (bool dropped = true; dropped;) {
    dropped = false;
    for (const Split side : {Split::kTrain, Split::kValidation, Split::kTest, Split::kNone}) {
      const auto of_side = [&](const Reading& reading) { return reading.side == side; };
      dropped |= drop_shared_folder(readings, of_side, [&](const std::string& name, bool deeper) {
        if (is_holder_name(name) && !deeper) classless.insert(name);
        return is_holder_name(name) || (side != Split::kNone && split_in_name(name).side == side);
      });
    }
    dropped |= drop_shared_folder(
        readings, [](const Reading& /*reading*/) { return true; },
        [](const std::string& /*name*/, bool deeper) { return deeper; });
  }
  return classless;
}

// shard-1 and shard-2, or 0000 and 0001: parts of one corpus, where n01440764 and n01443537 are classes.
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

// Labels by the outermost of the holders that differ, as with one tar for each class.
bool label_by_holders(Readings& readings) {
  for (std::size_t level = 0;; ++level) {
    Names names;
    for (const Reading& reading : readings) {
      if (level < reading.holders.size()) names.insert(reading.holders[level].name);
    }
    if (names.empty()) return false;
    if (names.size() == 1 || are_numbered_shards(names)) continue;
    for (Reading& reading : readings) {
      if (level < reading.holders.size()) reading.label = reading.holders[level];
    }
    return true;
  }
}

// As with cats_train, cats_test, dogs_train and dogs_test.
bool label_by_side_names(Readings& readings) {
  std::map<std::string, std::set<Split>> sides;
  for (const Reading& reading : readings) {
    if (!reading.outside) sides[reading.side_name].insert(reading.side);
  }
  Names on_both;
  for (const auto& [name, own] : sides) {
    if (own.size() > 1) on_both.insert(name);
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
  return label_by_holders(readings) || label_by_side_names(readings) ? kByHolders : "";
}

struct Interpretation {
  Readings readings;  // for each place
  Names classless;
  std::string labels;
};

Interpretation interpret(const std::vector<Place>& places, std::optional<std::size_t> split_level,
                         bool some_are_given) {
  Interpretation found;
  for (const Place& place : places) found.readings.push_back(reading_of(place, split_level));
  found.classless = drop_wrapping_folders(found.readings);
  found.labels = find_labels(found.readings, some_are_given);
  return found;
}

Interpretation by_names(const std::vector<Place>& places, bool some_are_given) {
  Interpretation found = interpret(places, find_split_level(places), some_are_given);
  // A split needs labels from somewhere else. Without them, its folders may be classes that merely have such names.
  if (!some_are_given && found.labels.empty()) found = interpret(places, std::nullopt, some_are_given);
  for (Reading& reading : found.readings) {
    if (is_unlabelled_name(reading.label.name)) found.classless.insert(std::exchange(reading.label.name, ""));
  }
  return found;
}

Interpretation by_class_level(const std::vector<Place>& places, std::size_t class_level) {
  std::vector<Place> without_classes = places;
  std::vector<Step> labels(places.size());
  for (std::size_t p = 0; p < places.size(); ++p) {
    for (Step& step : without_classes[p].steps) {
      if (step.level != class_level) continue;
      labels[p] = step;
      step.name = "class";
    }
  }
  Interpretation found{.labels = fmt::format("the folders of level {}", class_level)};
  const auto split_level = find_split_level(without_classes);
  for (std::size_t p = 0; p < places.size(); ++p) {
    found.readings.push_back(reading_of(places[p], split_level));
    found.readings.back().label = labels[p];
  }
  return found;
}

std::vector<NamedImages> labelled_by_names(const std::vector<Place>& places, const Readings& readings) {
  std::vector<NamedImages> named;
  for (std::size_t p = 0; p < places.size(); ++p) {
    const Reading& reading = readings[p];
    if (places[p].without_labels == 0 || reading.outside || reading.label.name.empty()) continue;
    named.push_back({.label = reading.label, .count = places[p].without_labels});
    if (!reading.folders.empty()) named.back().below.assign(reading.folders.begin() + 1, reading.folders.end());
  }
  return named;
}

// Takes the places of all ranks, and fills in what their names say.
Layout read_names(std::vector<Place>& places, const LayoutRules& rules, bool some_are_given, const Notify& notify) {
  const Interpretation found =
      rules.class_level > 0 ? by_class_level(places, rules.class_level) : by_names(places, some_are_given);
  if (rules.for_training && !rules.labels_follow && rules.class_level == 0) {
    refuse_doubtful_classes(labelled_by_names(places, found.readings));
  }
  Names sides;
  for (std::size_t p = 0; p < places.size(); ++p) {
    const Reading& reading = found.readings[p];
    if (reading.side != Split::kNone) sides.insert(reading.side_step);
    places[p].label = reading.label.name;
    places[p].side = reading.side;
    places[p].outside = reading.outside;
  }
  if (!found.classless.empty() && !some_are_given && found.labels != kByHolders) {
    notify(fmt::format(
        "a folder named '{}' is no class, so the images in it are unlabelled; give their labels with --labels",
        *found.classless.begin()));
  }
  return {found.labels, {sides.begin(), sides.end()}};
}

}  // namespace

void add_places(const Entries& entries, std::size_t first, bool in_archives, const std::vector<Step>& top,
                std::vector<Place>& places) {
  const auto folder_of = [&](std::size_t i) {
    return std::string_view(entries[i].path).substr(0, entries[i].path.rfind('/') + 1);
  };
  for (std::size_t last = first; first < entries.size(); first = last) {
    while (last < entries.size() && folder_of(last) == folder_of(first)) ++last;
    Place& place = places.emplace_back(Place{top, first, last});
    std::size_t level = 0;
    for (const std::string& name : split(folder_of(first), '/')) {
      if (name.empty()) continue;
      const bool archive = in_archives && is_archive_name(name);
      place.steps.push_back(
          {.name = composed(archive ? std::string(without_extension(name)) : name), .level = archive ? 0 : ++level});
      for (Step& step : std::span(place.steps).subspan(archive ? top.size() : place.steps.size()))
        step.kind = Kind::kHolder;
    }
  }
}

Layout read_layout(mpi::Communicator& world, std::vector<Place> places, const LayoutRules& rules, Entries& entries,
                   const Notify& notify) {
  const auto entries_of = [&](const Place& place) {
    return std::span(entries).subspan(place.first, place.last - place.first);
  };
  for (Place& place : places) {
    place.without_labels = std::ranges::count_if(entries_of(place), &std::string::empty, &Entry::label);
  }
  const bool some_are_given =
      rules.labels_follow || world.allreduce_or(!std::ranges::all_of(entries, &std::string::empty, &Entry::label));
  Layout layout;
  world.alltoall_and_back(places, mpi::Communicator::to_root<Place>, [&](std::vector<Place>& all) {
    if (world.is_root()) layout = read_names(all, rules, some_are_given, notify);
  });

  Examples outside;
  for (const Place& place : places) {
    for (Entry& entry : entries_of(place)) {
      if (entry.split == Split::kNone && entry.fold < 0) entry.split = place.side;
      if (place.outside && entry.split == Split::kNone) {
        outside.add(entry.number, entry.path);
        entry.label.clear();
      } else if (entry.label.empty()) {
        entry.label = place.label;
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

void settle_split(mpi::Communicator& world, Entries& entries, const Notify& notify) {
  std::set<Split> labelled, all;
  for (const Entry& entry : entries) {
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
    if (only_trains) entry.split = Split::kNone;
  }
}

}  // namespace imk::io
