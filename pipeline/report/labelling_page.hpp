#pragma once

#include <cmath>

#include "io/system/files.hpp"

// The sheet of 'imk pick', and the page on which it is filled in.
namespace imk {

struct PickedImage {
  std::string path;
  std::uint64_t content = 0;
  std::string proposed;      // empty without a model
  double probability = NAN;  // of the proposal
  std::string jpeg;          // a thumbnail in base64; empty if there is none

  static auto fields(auto& self) {
    return std::tie(self.path, self.content, self.proposed, self.probability, self.jpeg);
  }
};

struct Picks {
  std::vector<PickedImage> images;
  std::vector<std::string> classes;  // that the page offers
  bool several_labels = false, are_an_audit = false;
};

std::string picks_table(const Picks& picks);
// A page that needs no other file. It saves its answers under the file name of `sheet`.
std::string labelling_page(const Picks& picks, const io::Path& sheet);

}  // namespace imk
