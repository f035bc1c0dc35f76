#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

// WebDataset's rules: the members of an archive whose names agree up to the first dot are one sample.
namespace imk::io {

// Positions among the names.
struct Sample {
  std::size_t image = 0;
  std::vector<std::size_t> other_images;  // masks and further views
  std::optional<std::size_t> cls, json;
};

// `names` are those of an archive's images, .cls and .json files, in its own order. A key may come again, for another
// sample. Images such as cat.1.jpg and cat.2.jpg, which have no .cls or .json, are each a sample of their own.
std::vector<Sample> samples_of(std::span<const std::string> names);

// What follows the key: "seg.png".
std::string view_of(const std::string& name);

}  // namespace imk::io
