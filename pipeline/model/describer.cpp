#include "pipeline/model/describer.hpp"

#include <opencv2/core.hpp>

#include "io/error.hpp"
#include "pipeline/arrays/check.hpp"
#include "pipeline/features/near_copies/signature.hpp"
#include "pipeline/model/input_kinds.hpp"
#include "pipeline/model/set_signature.hpp"

namespace imk {
namespace {

constexpr std::string_view kVariantSuffix = ":discriminative";

std::vector<std::string> with_original_types(const std::vector<std::string>& names) {
  std::vector<std::string> all = names;
  for (const std::string& name : names) {
    if (name.ends_with(kVariantSuffix)) all.push_back(name.substr(0, name.size() - kVariantSuffix.size()));
  }
  return all;
}

std::unique_ptr<Extractor> make_extractor(const ExtractorKind& kind, const Options& options,
                                          ExtractorSettings settings) try {
  settings.max_points = options.max_points.of(kind.name);
  settings.network = options.network;
  settings.network.before_format_4 = options.reading.before_format_4;
  return kind.make(settings);
} catch (const std::invalid_argument& refusal) {
  const bool from_file = kind.name == "network" && !options.network_file.empty();
  throw io::InputError("{}: {}", from_file ? options.network_file : "the " + kind.name + " features", refusal.what());
}

// The image's RGB, or else the mean of its bands.
cv::Mat picture_of(const io::Image& image) {
  if (!image.rgb.empty()) return image.rgb;
  cv::Mat sum = cv::Mat::zeros(image.bands[0].size(), CV_32F);
  for (const cv::Mat& band : image.bands) cv::add(sum, band, sum, cv::noArray(), CV_32F);
  return sum / static_cast<double>(image.bands.size());
}

cv::Mat view_of(const cv::Mat& pixels, std::size_t view) {
  constexpr std::array kTurns{cv::ROTATE_90_CLOCKWISE, cv::ROTATE_180, cv::ROTATE_90_COUNTERCLOCKWISE};
  if (view == 0 || pixels.empty()) return pixels;
  cv::Mat changed = pixels.clone();
  if (view % 2 == 1) cv::flip(changed, changed, /*flipCode=*/1);
  if (view >= 2) cv::rotate(changed.clone(), changed, kTurns.at(view / 2 - 1));
  return changed;
}

}  // namespace

bool needs_all_bands(const Options& options) {
  return std::ranges::any_of(options.features,
                             [](const std::string& name) { return extractor_kind(name).sees_all_bands; });
}

Describer::Describer(const Options& options, const InputShape& shape, const NetworkFiles& network,
                     const std::vector<std::string>& only_types)
    : imported_dimension_(shape.imported_dimension), reading_(options.reading) {
  if (shape.imported_dimension > 0) {
    if (!network.empty())
      throw io::InputError("a network needs images, and this corpus holds descriptors; drop --network");
    if (options.views > 1) throw io::InputError("--views turns images, and this corpus holds descriptors; drop it");
    add_set_types(options);
    use_bases(shape.bases);
    return;
  }
  if (options.set_mean || options.set_components > 0) {
    throw io::InputError("--preset sets and the --set options are for sets, and this corpus holds images; drop them");
  }
  key_ = options.key(Stage::kExtract);
  reading_.needs_rgb = false;
  for (const auto& name : options.features) {
    const ExtractorKind& kind = extractor_kind(name);
    key_ = key_.at_revision(name, kind.revision);
    if (!kind.sees_all_bands) reading_.needs_rgb = true;
    const ExtractorSettings settings{
        .band_count = shape.band_count, .network_files = &network, .only_types = with_original_types(only_types)};
    const std::shared_ptr<const Extractor> extractor = make_extractor(kind, options, settings);
    add_step(name, extractor, extractor->types());
  }
  for (FeatureType& type : types_) type.compact = options.compact_descriptors;
  for (const auto& file : network.contents) add_finding(io::Key().with(io::hash_bytes(file)));
  if (needs_all_bands(options)) {
    reading_.needs_all_bands = true;
    reading_.band_count = shape.band_count;
    add_finding(io::Key().with(shape.band_count));
  }
  use_bases(shape.bases);
}

InputShape Describer::shape() const { return {imported_dimension(), reading_.band_count, *bases_}; }

Indices Describer::types_with_bases() const {
  Indices numbers = first_indices(stored_type_count());
  std::erase_if(numbers, [&](std::size_t t) { return !types_[t].basis; });
  return numbers;
}

void Describer::use_bases(const Bases& bases) {
  bases_ = std::make_shared<Bases>(bases);
  for (const std::size_t t : types_with_bases()) {
    const auto found = bases_->find(types_[t].name);
    if (found == bases_->end()) continue;
    const Basis& basis = found->second;
    IMK_CHECK(basis.axes.rows == types_[t].basis->axes.rows && basis.axes.columns == types_[t].dimension);
    add_finding(io::Key().with(basis.gains, basis.center, basis.axes.values, basis.reach));
    types_[t].basis = {bases_, &basis};
  }
}

void Describer::add_step(const std::string& name, std::shared_ptr<const Extractor> extractor,
                         std::span<const FeatureType> types) {
  extractors_.push_back({name, std::move(extractor), {types_.size(), types_.size() + types.size()}});
  types_.insert(types_.end(), types.begin(), types.end());
}

void Describer::add_finding(const io::Key& finding) {
  findings_ = findings_.value_or(io::Key()).with(finding);
  key_ = key_.with(finding);
}

void Describer::use_range(const io::ValueRange& range, bool keyed) {
  reading_.range = range;
  if (keyed) add_finding(io::Key().with(range.black, range.white));
}

Describer Describer::narrowed(const std::vector<std::string>& extractors) const {
  if (imported_dimension() > 0 || std::ranges::equal(extractors, extractors_, {}, {}, &Step::name)) return *this;
  Describer fewer = *this;
  fewer.extractors_.clear();
  fewer.types_.clear();
  for (const std::string& name : extractors) {
    const auto step = std::ranges::find(extractors_, name, &Step::name);
    IMK_CHECK(step != extractors_.end());
    fewer.add_step(name, step->extractor, std::span(types_).subspan(step->types.first, step->types.size()));
    fewer.key_ = fewer.key_.with(name);
  }
  return fewer;
}

Describer Describer::with_variants(const Options& options) const {
  Describer more = *this;
  const std::vector<std::string> extractors = features_with_variants(options);
  for (std::size_t t = 0; t < types_.size(); ++t) {
    if (types_[t].whole_image || std::ranges::count(extractors, types_[t].extractor) == 0) continue;
    FeatureType& variant = more.types_.emplace_back(types_[t]);
    variant.name += kVariantSuffix;
    variant.variant_of = t;
  }
  return more;
}

Describer Describer::with_signatures() const {
  Describer signing = *this;
  signing.makes_signatures_ = true;
  return signing;
}

Describer Describer::of_view(std::size_t view) const {
  Describer turning = *this;
  turning.view_ = view;
  return turning;
}

std::size_t Describer::signature_size() const {
  return imported_dimension() > 0 ? sizeof(SetSignature) : kSignatureSize;
}

std::size_t Describer::stored_type_count() const {
  return static_cast<std::size_t>(std::ranges::count(types_, std::optional<std::size_t>(), &FeatureType::variant_of));
}

Indices Describer::numbers_of(const std::vector<std::string>& names) const {
  Indices numbers;
  for (const std::string& name : names) {
    numbers.push_back(static_cast<std::size_t>(std::ranges::find(types_, name, &FeatureType::name) - types_.begin()));
  }
  return numbers;
}

std::vector<std::string> Describer::type_names() const {
  std::vector<std::string> names;
  names.reserve(types_.size());
  for (const FeatureType& type : types_) names.push_back(type.name);
  return names;
}

Remarks Describer::remarks() const {
  Remarks all;
  for (const Step& step : extractors_) {
    const Remarks own = step.extractor->remarks();
    all.notes.insert(all.notes.end(), own.notes.begin(), own.notes.end());
    all.warnings.insert(all.warnings.end(), own.warnings.begin(), own.warnings.end());
    all.input_aspect = std::max(all.input_aspect, own.input_aspect);
  }
  return all;
}

std::string Describer::fault() const {
  for (const Step& step : extractors_) {
    if (std::string own = step.extractor->fault(); !own.empty()) return own;
  }
  return "";
}

ExtractorMemory Describer::memory() const {
  ExtractorMemory all;
  for (const Step& step : extractors_) {
    const ExtractorMemory own = step.extractor->memory();
    all.rank += own.rank;
    all.thread += own.thread;
    all.model += own.model;
  }
  return all;
}

const GpuNetwork* Describer::start_gpu(std::size_t place) const try {
  for (const Step& step : extractors_) {
    if (const GpuNetwork* gpu = step.extractor->start_gpu(place)) return gpu;
  }
  return nullptr;
} catch (const std::invalid_argument& refusal) {
  throw io::InputError("--device gpu: {}", refusal.what());
}

void Describer::clear(Description& out) const {
  out.problem.clear();
  out.far_from_range = out.more_pages = false;
  out.inputs = {.contents = {0},
                .kinds = {""},
                .sizes = {0},
                .signatures = std::vector<std::int8_t>(makes_signatures_ ? signature_size() : 0)};
  out.sets.resize(stored_type_count());
  for (DescriptorSet& set : out.sets) set.clear();
}

void Describer::describe(std::span<const std::byte> bytes, Description& out) const {
  describe_before_bases(bytes, out);
  project_onto_bases(out);
}

void Describer::describe_before_bases(std::span<const std::byte> bytes, Description& out) const {
  IMK_CHECK(imported_dimension() == 0);
  describe_image([&] { return io::decode_image(bytes, reading_); }, out);
}

void Describer::describe_pixels(const cv::Mat& pixels, Description& out) const {
  IMK_CHECK(imported_dimension() == 0 && !pixels.empty());
  describe_image([&] { return io::prepare_image(pixels, reading_); }, out);
  project_onto_bases(out);
}

void Describer::project_onto_bases(Description& description) const {
  thread_local Matrix components;
  for (const std::size_t t : types_with_bases()) {
    types_[t].basis->project(description.sets[t].values, components);
    description.sets[t].values.assign(components.values.begin(), components.values.end());
  }
}

void Describer::describe_image(const std::function<io::Image()>& load, Description& out) const {
  clear(out);
  try {
    io::Image image = load();
    image.rgb = view_of(image.rgb, view_);
    for (cv::Mat& band : image.bands) band = view_of(band, view_);
    out.far_from_range = image.far_from_range;
    out.more_pages = image.more_pages;
    out.inputs.kinds = {kind_of(image)};
    out.inputs.sizes = {size_of(image)};
    if (makes_signatures_) out.inputs.signatures = signature_of(picture_of(image));
    for (const auto& [name, extractor, types] : extractors_) {
      extractor->describe({image.rgb, image.bands}, std::span(out.sets).subspan(types.first, types.size()));
    }
  } catch (const io::BadImage& bad) {
    out.problem = bad.what();
  } catch (const UnusableImage& unusable) {
    clear(out);
    out.problem = unusable.what();
  }
}

Thumbnail Describer::thumbnail_of(std::span<const std::byte> bytes) const {
  return Thumbnail::of(picture_of(io::decode_image(bytes, reading_)));
}

io::Shard Describer::empty_shard() const {
  io::Shard shard;
  for (const FeatureType& type : std::span(types_).first(stored_type_count())) {
    shard.features.push_back(empty_features(type));
  }
  return shard;
}

io::ShardFeatures empty_features(const FeatureType& type) {
  const io::Packing floats = type.compact ? io::Packing::kFloat16 : io::Packing::kFloat32;
  io::ShardFeatures features{.name = type.name,
                             .descriptors = {.columns = type.dimension, .packing = floats, .quantum = type.quantum}};
  if (type.quantum > 0) {
    features.descriptors.packing = io::Packing::kSteps;
  } else if (type.basis) {
    features.descriptors.packing = io::Packing::kLevels;
    features.descriptors.deviations = type.basis->deviations;
  }
  features.positions.packing = floats;
  if (type.compact) features.grid = type.grid;
  return features;
}

void append_image(io::Shard& shard, std::uint64_t content, const Description& description) {
  auto status = description.problem.empty() ? io::ImageStatus::kOk : io::ImageStatus::kSkipped;
  for (std::size_t f = 0; f < shard.features.size(); ++f) {
    const DescriptorSet& set = description.sets[f];
    shard.features[f].append(set.values, set.steps, set.positions);
    if (set.no_points) status = io::ImageStatus::kNoPoints;
  }
  shard.contents.push_back(content);
  shard.statuses.push_back(static_cast<std::int8_t>(status));
  shard.reasons.push_back(description.problem);
  shard.inputs.append(description.inputs);
}

}  // namespace imk
