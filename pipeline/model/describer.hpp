#pragma once

#include <map>
#include <optional>

#include "io/image/decode.hpp"
#include "io/sets/set_file.hpp"
#include "pipeline/features/extractor.hpp"
#include "pipeline/features/near_copies/thumbnail.hpp"
#include "pipeline/model/stored_image.hpp"
#include "pipeline/options/options.hpp"

namespace imk {

// The descriptors of one image, set or bag.
struct Description {
  std::vector<DescriptorSet> sets;  // one for each feature type
  std::string problem;              // why the sets are empty, if they are
  bool far_from_range = false, more_pages = false;
  io::InputTable inputs;  // with signatures if the describer makes them
};

// The bases in which descriptors are stored, by the name of their feature type.
using Bases = std::map<std::string, Basis>;

// What only the corpus can say about its descriptors.
struct InputShape {
  std::size_t imported_dimension = 0;  // of the user's own descriptors; 0 for images
  std::size_t band_count = 0;          // of the images, if an extractor sees all bands
  Bases bases;                         // empty until they have been fitted

  static auto fields(auto& self) { return std::tie(self.imported_dimension, self.band_count); }
};

bool needs_all_bands(const Options& options);

// From an input's bytes to its descriptors, the same way for a run and for a prediction.
class Describer {
 public:
  // With `only_types`, an extractor of several types skips the work that these types do not need. Throws InputError for
  // a network that cannot be used.
  Describer(const Options& options, const InputShape& shape, const NetworkFiles& network,
            const std::vector<std::string>& only_types = {});

  [[nodiscard]] const std::vector<FeatureType>& types() const { return types_; }
  [[nodiscard]] std::size_t imported_dimension() const { return imported_dimension_; }
  [[nodiscard]] InputShape shape() const;
  // The numbers of the stored types that have a basis.
  [[nodiscard]] Indices types_with_bases() const;
  [[nodiscard]] const io::ImageReading& reading() const { return reading_; }
  [[nodiscard]] const io::Key& key() const { return key_; }
  // Adds to `key` what the descriptors depend on beyond the options: a network's bytes, the number of bands, and a
  // range or a basis that was found in the corpus.
  [[nodiscard]] io::Key with_findings(const io::Key& key) const { return findings_ ? key.with(*findings_) : key; }
  // Sets the range of pixel values that was found for the corpus. If `keyed`, the range enters the keys of results.
  void use_range(const io::ValueRange& range, bool keyed);
  // Sets the bases of the types that `bases` names. Until then, a type has a stand-in of the same shape.
  void use_bases(const Bases& bases);
  // A copy with only these extractors, in this order.
  [[nodiscard]] Describer narrowed(const std::vector<std::string>& extractors) const;
  // A copy with the discriminative variants that the options ask for, after its other types. A variant reads its
  // original's descriptors, so descriptions and shards hold nothing for it.
  [[nodiscard]] Describer with_variants(const Options& options) const;
  // A copy that also computes each input's signature, for the search for near-copies.
  [[nodiscard]] Describer with_signatures() const;
  // A copy that describes one view of each image. An odd view is mirrored, and then has `view / 2` quarter turns.
  [[nodiscard]] Describer of_view(std::size_t view) const;
  [[nodiscard]] std::size_t stored_type_count() const;
  // The numbers of the types with these names. An unknown name gets types().size().
  [[nodiscard]] Indices numbers_of(const std::vector<std::string>& names) const;
  [[nodiscard]] std::vector<std::string> type_names() const;
  [[nodiscard]] Remarks remarks() const;
  // The first fault that an extractor reports, or empty.
  [[nodiscard]] std::string fault() const;
  [[nodiscard]] ExtractorMemory memory() const;
  // Under --device gpu, moves the network of this describer and its copies to a GPU, as Extractor::start_gpu does.
  // Until then, the network runs on the CPU. Null without that option, or without a network. Throws InputError.
  [[nodiscard]] const GpuNetwork* start_gpu(std::size_t place) const;

  // These methods are thread-safe, and reuse the memory of `out`. The bytes are those of an image file.
  void describe(std::span<const std::byte> bytes, Description& out) const;
  // The two steps of `describe`, for images from which the bases are yet to be fitted.
  void describe_before_bases(std::span<const std::byte> bytes, Description& out) const;
  void project_onto_bases(Description& description) const;
  // Returns the set's hash. Throws BadImage.
  std::uint64_t describe(const io::SetFile& set, Description& out) const;
  // Pixels of any depth, gray, RGB or in bands, give the same descriptors as a file with these pixels.
  void describe_pixels(const cv::Mat& pixels, Description& out) const;
  // Of an image file. Throws BadImage.
  [[nodiscard]] Thumbnail thumbnail_of(std::span<const std::byte> bytes) const;
  // The bytes of an input's signature.
  [[nodiscard]] std::size_t signature_size() const;
  [[nodiscard]] io::Shard empty_shard() const;

 private:
  struct Step {
    std::string name;
    std::shared_ptr<const Extractor> extractor;
    Range types;  // the feature types that the extractor makes
  };

  void add_set_types(const Options& options);
  void add_step(const std::string& name, std::shared_ptr<const Extractor> extractor,
                std::span<const FeatureType> types);
  void add_finding(const io::Key& finding);
  void clear(Description& out) const;
  void describe_image(const std::function<io::Image()>& load, Description& out) const;

  std::vector<Step> extractors_;
  std::vector<FeatureType> types_;
  std::shared_ptr<const Bases> bases_;
  std::size_t imported_dimension_;
  bool makes_signatures_ = false;
  std::size_t view_ = 0;
  io::ImageReading reading_;
  io::Key key_;
  std::optional<io::Key> findings_;
};

// The hash under which the shards hold a view of an image. View 0 is the image as it is.
inline std::uint64_t content_of_view(std::uint64_t content, std::size_t view) {
  return view == 0 ? content : io::Key().with("view", content, view).value();
}
// The part of a shard that holds this type, without images.
io::ShardFeatures empty_features(const FeatureType& type);
void append_image(io::Shard& shard, std::uint64_t content, const Description& description);

}  // namespace imk
