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
  std::size_t level = 0;  // of a folder below the corpus, from 1; 0 for an argument or an archive

  static auto fields(auto& self) { return std::tie(self.name, self.kind, self.level); }
};

// Entries of one rank that lie together, from `first` up to `last`.
struct Place {
  std::vector<Step> steps;
  std::size_t first = 0, last = 0;
  std::size_t without_labels = 0;  // of those entries

  // What the names say of them.
  std::string label;
  Split side = Split::kNone;
  bool outside = false;  // of a split that others make

  static auto fields(auto& self) {
    return std::tie(self.steps, self.first, self.last, self.without_labels, self.label, self.side, self.outside);
  }
};

// Adds the places of the entries from `first`, whose paths start below `top`.
void add_places(const Entries& entries, std::size_t first, bool in_archives, const std::vector<Step>& top,
                std::vector<Place>& places);

struct Layout {
  std::string labels;              // where they came from, in words; empty if no name gave one
  std::vector<std::string> sides;  // the names that made a split
};

struct LayoutRules {
  std::size_t class_level = 0;  // --class-level; 0 to go by the names
  bool labels_follow = false;   // a sheet will bring them
  bool for_training = true;     // names that leave the classes in doubt are then refused
};

// Collective. Gives entries that have none a split and a label by those names. The first rank reads the names of all
// places, and gets the result. Throws InputError.
Layout read_layout(mpi::Communicator& world, std::vector<Place> places, const LayoutRules& rules, Entries& entries,
                   const Notify& notify);

// Collective, once labels are final. Validation images train if there are labelled test images, and are held out
// otherwise. If nothing labelled is held out, there is no split.
void settle_split(mpi::Communicator& world, Entries& entries, const Notify& notify);

}  // namespace imk::io
