#pragma once

#include "io/corpus/entry.hpp"

// What the names of arguments, folders and archives say about the images in them: their classes and their split.
namespace imk::io {

// One name on the way to some images.
struct Step {
  enum class Kind {
    kArgument,  // one of several
    kFolder,
    kHolder,  // an archive, or a folder that holds one; these name a class only where no folder inside does
  };
  std::string name;
  Kind kind = Kind::kFolder;
};

// Entries that lie together, from `first` up to `last`.
struct Place {
  std::vector<Step> steps;
  std::size_t first = 0, last = 0;
};

// Adds the places of the entries from `first`, whose paths start below `top`.
void add_places(const Entries& entries, std::size_t first, bool in_archives, const std::vector<Step>& top,
                std::vector<Place>& places);

struct Layout {
  std::string labels;              // where they came from, in words; empty if no name gave one
  std::vector<std::string> sides;  // the names that made a split
};

// Gives entries that have none a split and a label by those names. With `labels_follow`, a sheet will bring the labels.
Layout read_layout(const std::vector<Place>& places, bool labels_follow, Entries& entries, const Notify& notify);

// Once labels are final. Validation images train if there are labelled test images, and are held out otherwise. If
// nothing labelled is held out, there is no split.
void settle_split(Entries& entries, const Notify& notify);

}  // namespace imk::io
