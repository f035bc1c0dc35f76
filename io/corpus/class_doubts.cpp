#include "io/corpus/class_doubts.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "io/corpus/names.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using Names = std::set<std::string>;

std::string some_names(const Names& names) { return some_of({names.begin(), names.end()}, 3); }

std::string class_level_hint(const Step& label) {
  return label.level == 0 ? "" : fmt::format("; if imk is mistaken, give --class-level {}", label.level);
}

// Refuses "classes" that are the sides of a split. Among many classes, "bullet train" and "test tube" are accepted.
void refuse_sides(const std::vector<NamedImages>& locations, const Names& classes) {
  constexpr std::size_t kFewOthers = 1;
  Names sides;
  std::map<std::string, std::set<Split>> kinds;  // by the rest of the name, without its split word and digits
  for (const std::string& name : classes) {
    const SplitInName found = split_in_name(name);
    if (found.side == Split::kNone) continue;
    sides.insert(name);
    kinds[without_digits(without_separators(found.rest))].insert(found.side);
  }
  const auto has_both_sides = [](const auto& kind) { return kind.second.size() > 1; };
  const bool nothing_else = classes.size() == sides.size() && sides.size() == 2 &&
                            split_in_name(*sides.begin()).side != split_in_name(*sides.rbegin()).side;
  if (!nothing_else && (std::ranges::none_of(kinds, has_both_sides) || classes.size() > sides.size() + kFewOthers))
    return;
  throw InputError(
      "{} are the sides of a split, and their images have no labels; give those with --labels or a metadata.csv, or "
      "sort the images into a folder for each class{}",
      some_names(sides), class_level_hint(locations[0].label));
}

void refuse_generic_folders(const std::vector<NamedImages>& locations) {
  for (const NamedImages& location : locations) {
    if (!is_generic_folder_name(location.label.name)) continue;
    throw InputError(
        "'{0}' stands among the classes, but says nothing of what its images show; leave it out with "
        "--exclude {0}, or give the labels with --labels{1}",
        location.label.name, class_level_hint(location.label));
  }
}

// Places365 and SUN sort their classes by initials, as in a/airfield.
void refuse_initials(const std::vector<NamedImages>& locations) {
  constexpr std::size_t kLongestInitials = 2;
  const auto is_under_its_initials = [](const NamedImages& location) {
    return location.label.name.size() <= kLongestInitials && !location.below.empty() &&
           lowercase(location.below[0].name).starts_with(lowercase(location.label.name));
  };
  const auto first = std::ranges::find_if(locations, is_under_its_initials);
  if (2 * static_cast<std::size_t>(std::ranges::count_if(locations, is_under_its_initials)) <= locations.size()) return;
  throw InputError(
      "folders such as {0}/{1} may hold the classes under their initials; give --class-level {2} for {0}, or "
      "--class-level {3} for {1}",
      first->label.name, first->below[0].name, first->label.level, first->below[0].level);
}

// Refuses classes that share most of their subfolders at `depth`: fold_0/cat and fold_1/cat look just like cat/day and
// dog/day, so either level could be the classes.
void refuse_repeated_subfolders(const std::vector<NamedImages>& locations, std::size_t depth) {
  struct Subfolder {
    Names parents;
    std::size_t images = 0;
    const NamedImages* example = nullptr;
  };
  std::map<std::string, Subfolder> subfolders;
  std::size_t images = 0, images_in_repeated = 0;
  for (const NamedImages& location : locations) {
    images += location.count;
    if (depth >= location.below.size()) continue;
    Subfolder& subfolder = subfolders[location.below[depth].name];
    subfolder.parents.insert(location.label.name);
    subfolder.images += location.count;
    subfolder.example = &location;
  }
  Names repeated;
  for (const auto& [name, subfolder] : subfolders) {
    if (subfolder.parents.size() < 2 || is_generic_folder_name(name)) continue;
    repeated.insert(name);
    images_in_repeated += subfolder.images;
  }
  if (repeated.size() < 2 || 2 * images_in_repeated <= images) return;
  const Subfolder& first = subfolders.at(*repeated.begin());
  throw InputError(
      "the folders {0} hold the same subfolders, so either could be the classes; give --class-level {1} for {0}, or "
      "--class-level {2} for {3}, or --class-level none",
      some_names(first.parents), first.example->label.level, first.example->below[depth].level, some_names(repeated));
}

}  // namespace

void refuse_doubtful_classes(const std::vector<NamedImages>& locations) {
  Names classes;
  for (const NamedImages& location : locations) classes.insert(location.label.name);
  refuse_sides(locations, classes);
  refuse_generic_folders(locations);
  refuse_initials(locations);
  std::size_t deepest = 0;
  for (const NamedImages& location : locations) deepest = std::max(deepest, location.below.size());
  for (std::size_t depth = 0; depth < deepest; ++depth) refuse_repeated_subfolders(locations, depth);
}

}  // namespace imk::io
