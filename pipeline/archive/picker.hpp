#pragma once

#include "pipeline/archive/labeller.hpp"
#include "pipeline/archive/vectors.hpp"

namespace imk {

// Chooses unlabelled examples of an archive, and gives every rank their numbers, the best first. All methods are
// collective, and their results do not depend on the ranks.
class Picker {
 public:
  // `declined` are the hashes of the images that people have seen and could not label. The root gives them.
  Picker(const Archive& archive, const Contents& declined, std::size_t count, std::uint64_t seed);

  // An audit sample, in which every unlabelled example has the same chance.
  [[nodiscard]] Indices at_random() const;
  // The other ways leave out declined images, the test side of a split, and identical copies of other examples.
  [[nodiscard]] Indices covering() const { return cover(std::vector<float>(archive_.examples.size())); }
  [[nodiscard]] Indices doubtful(Labeller& labeller) const;
  [[nodiscard]] Indices likeliest(Labeller& labeller, std::size_t of_class) const;
  [[nodiscard]] Indices like(const io::Shard& images) const;

 private:
  struct Choice {
    double score = 0;
    std::uint64_t lot = 0;  // a random number of the image, which decides between equal scores
    std::size_t number = 0;
    float margin = 0;

    auto operator<=>(const Choice&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  using Score = std::function<double(std::size_t position)>;

  // The `count` examples with the least scores, `among` some positions in this rank's examples. Without a score, they
  // are a random sample.
  [[nodiscard]] std::vector<Choice> least(std::size_t count, const Indices& among, const Score& score = nullptr,
                                          std::span<const float> margins = {}) const;
  static Indices numbers_of(const std::vector<Choice>& choices);
  [[nodiscard]] Directions directions() const;
  [[nodiscard]] Indices cover(const std::vector<float>& margins) const;

  const Archive& archive_;
  std::size_t count_;
  std::uint64_t seed_;
  // Positions in this rank's examples. Each list has one of several identical copies.
  Indices open_, labelled_, distinct_;
};

}  // namespace imk
