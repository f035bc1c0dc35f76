#pragma once

#include "io/corpus/entry_reader.hpp"
#include "pipeline/outputs/heat_map.hpp"

namespace imk {

// One descriptor's share of a decision value.
struct Share {
  std::string_view source;  // the image or the set that it lies in
  std::size_t index = 0;    // there
  double x = NAN, y = NAN;  // in that one's own pixels or coordinates, if it has any
  float share = 0;
};

// An entry as its files show it, so that evidence can be placed. A set is shown by its coordinates, and a bag by its
// members.
class Depiction {
 public:
  // A bag's members are in the order of its descriptors. Without `for_evidence`, only a few are read. Throws BadImage.
  Depiction(const io::Entry& entry, io::EntryReader& reader, const Describer& describer, int side, bool for_evidence);

  // False for sets without coordinates. The next two then give nothing.
  [[nodiscard]] bool has_picture() const;
  [[nodiscard]] cv::Mat picture() const;
  // For each of `evidence`. Of a bag it shows the members that have most.
  [[nodiscard]] std::vector<cv::Mat> heat_maps(std::span<const Evidence> evidence, int side,
                                               std::size_t most_members) const;
  // Those that are not zero.
  [[nodiscard]] std::vector<Share> shares(const Evidence& evidence) const;

 private:
  struct Member {
    std::string path;
    Indices counts;  // of its descriptors of each stored type; none for an image that is alone
    cv::Mat picture;
    cv::Rect2d extent;  // of the picture, in its own pixels or coordinates
    io::Coordinates coordinates;
    double spacing = 0;  // between those
  };
  using Visit = std::function<void(std::size_t member, const Share& share, const Spot& spot)>;

  static void show_image(std::span<const std::byte> file, const Describer& describer, int side, Member& member);
  static void show_coordinates(int side, Member& member);
  void for_each_share(const Evidence& evidence, const Visit& visit) const;

  std::vector<Member> members_;
};

// As a CSV.
std::string table_of(std::span<const Share> shares);

}  // namespace imk
