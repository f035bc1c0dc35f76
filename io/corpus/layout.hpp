#pragma once

#include "io/corpus/entry.hpp"

// What the names of arguments, folders and archives say about the images in them: their classes and their split.
namespace imk::io {

// One component of a path.
struct Step {
  std::string name;
  // One of several arguments, an archive, or a folder above an archive. It names a class only if no folder below does.
  bool is_container = false;
  std::size_t level = 0;  // of a folder below the corpus, from 1; 0 for an argument or an archive

  static auto fields(auto& self) { return std::tie(self.name, self.is_container, self.level); }
};

// Consecutive entries of one rank, from `first` up to `last`, that lie in one folder or come from one manifest.
struct Location {
  std::vector<Step> steps;
  std::size_t first = 0, last = 0;
  std::size_t without_labels = 0;  // how many of these entries have no label yet

  // What `read_layout` concludes from the steps.
  std::string label;
  Split side = Split::kNone;
  bool outside = false;  // there is a split, and this location is on no side of it

  static auto fields(auto& self) {
    return std::tie(self.steps, self.first, self.last, self.without_labels, self.label, self.side, self.outside);
  }
};

// Adds the locations of the entries from position `first`. `top` is put before the steps of each.
void add_locations(const Entries& entries, std::size_t first, bool in_archives, const std::vector<Step>& top,
                   std::vector<Location>& locations);

struct Layout {
  std::string labels;              // where the labels came from, in words; empty if no name gave one
  std::vector<std::string> sides;  // the names that made a split
};

struct LayoutRules {
  std::size_t class_level = 0;   // --class-level; 0 to go by the names
  bool labels_follow = false;    // a sheet of --labels will give the labels
  bool reads_own_labels = true;  // the names' labels may be used all the same
  bool for_training = true;      // names that leave the classes in doubt are then refused
};

// Collective. Gives each entry the split and the label that its path implies, unless it has them already. The root
// interprets all locations, and only the root gets the Layout. Throws InputError.
Layout read_layout(mpi::Communicator& world, std::vector<Location> locations, const LayoutRules& rules,
                   Entries& entries, const Notify& notify);

// Collective, once labels are final. Validation images join the training side if there are labelled test images, and
// are held out otherwise. If nothing labelled is held out, there is no split. `with_unlabelled`, the images without a
// label keep their sides all the same, and labelled images on no side of a split train.
void settle_split(mpi::Communicator& world, Entries& entries, bool with_unlabelled, const Notify& notify);

}  // namespace imk::io
