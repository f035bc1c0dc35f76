#pragma once

#include "io/corpus/entry_reader.hpp"
#include "pipeline/outputs/heat_map.hpp"

namespace imk {

// One descriptor's contribution to a decision value.
struct Share {
  std::string_view source;  // the path of the descriptor's image or set
  std::size_t index = 0;    // of the descriptor within its source
  double x = NAN, y = NAN;  // in the source's pixels or coordinates, if it has any
  float share = 0;
};

// A picture of one entry, on which evidence can be drawn. A descriptor set is shown by its coordinates, and a bag by
// its members.
class Depiction {
 public:
  // Without `for_evidence`, only the first few members of a bag are read. Throws BadImage.
  Depiction(const io::Entry& entry, io::EntryReader& reader, const Describer& describer, int side, bool for_evidence);

  // False for sets without coordinates, for which `picture` and `heat_maps` return nothing.
  [[nodiscard]] bool has_picture() const;
  [[nodiscard]] cv::Mat picture() const;
  // One heat map for each element of `evidence`. A bag shows the members with the largest absolute contributions.
  [[nodiscard]] std::vector<cv::Mat> heat_maps(std::span<const Evidence> evidence, int side,
                                               std::size_t most_members) const;
  // The nonzero contributions.
  [[nodiscard]] std::vector<Share> shares(const Evidence& evidence) const;

 private:
  struct Member {
    std::string path;
    Indices counts;  // of descriptors, for each stored feature type; empty for a single image
    cv::Mat picture;
    cv::Rect2d extent;  // of the picture, in the member's pixels or coordinates
    io::Coordinates coordinates;
    double spacing = 0;  // between neighboring coordinates
  };
  using Visit = std::function<void(std::size_t member, const Share& share, const Spot& spot)>;

  static void show_image(std::span<const std::byte> file, const Describer& describer, int side, Member& member);
  static void show_coordinates(int side, Member& member);
  void for_each_share(const Evidence& evidence, const Visit& visit) const;

  std::vector<Member> members_;
};

// The contributions as a CSV.
std::string table_of(std::span<const Share> shares);

}  // namespace imk
