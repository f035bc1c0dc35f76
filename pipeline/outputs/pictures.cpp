#include "pipeline/outputs/pictures.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/image/encode.hpp"
#include "io/text/text.hpp"
#include "pipeline/outputs/depiction.hpp"

namespace imk {
namespace {

constexpr std::size_t kSuspects = 12, kSamples = 6, kCopyGroups = 12, kCopiesOfGroup = 3;
constexpr int kTinySide = 120, kSmallSide = 200, kSampleSide = 360, kJpegQuality = 80;

std::string jpeg_of(const cv::Mat& pixels) { return io::base64(io::encode_jpeg(pixels, kJpegQuality)); }

// The pictures of some images. They are read in one pass, since an archive may have to be read from its start.
class Album {
 public:
  // Collective. Only the root reads the images. Evidence can be drawn on the images in `explained`, which is sorted.
  Album(const Workspace& workspace, Images images, const Indices& explained) : workspace_(workspace) {
    const io::Entries entries = workspace.entries_of(images);
    if (!workspace.job.world.is_root()) return;
    io::EntryReader reader;
    for (const std::size_t i : io::reading_order(entries)) {
      paths_[images[i]] = entries[i].path;
      try {
        depictions_.try_emplace(images[i], entries[i], reader, workspace.store.describer(), kSampleSide,
                                std::ranges::binary_search(explained, images[i]));
      } catch (const io::Error& error) {
        workspace.job.warn(fmt::format("the report has no picture of {}: {}", entries[i].path, error.what()));
      }
    }
  }

  // Null if the image could not be read.
  [[nodiscard]] const Depiction* depiction(std::size_t image) const {
    return depictions_.contains(image) ? &depictions_.at(image) : nullptr;
  }

  [[nodiscard]] io::Json picture(std::size_t image, int most_side) const {
    const Dataset& dataset = workspace_.dataset;
    io::Json picture{{"path", paths_.at(image)}, {"label", dataset.text_of(dataset.labels.of(image))}};
    if (cv::Mat pixels = depiction(image) == nullptr ? cv::Mat() : depiction(image)->picture(); !pixels.empty()) {
      pixels = zoomed(pixels, std::min(most_side, std::max(pixels.cols, pixels.rows)));
      picture.update({{"jpeg", jpeg_of(pixels)}, {"width", pixels.cols}, {"height", pixels.rows}});
    }
    return picture;
  }

 private:
  const Workspace& workspace_;
  std::map<std::size_t, std::string> paths_;
  std::map<std::size_t, Depiction> depictions_;
};

io::Json held_out_picture(const Dataset& dataset, const Album& album, const HeldOutImage& row) {
  io::Json picture = album.picture(row.image, kSmallSide);
  picture.update({{"predicted", dataset.text_of(row.scored.predicted)},
                  {"probability", row.probability},
                  {"label_probability", row.label_probability}});
  return picture;
}

io::Json strongest_of(std::vector<Share> shares) {
  constexpr std::size_t kListed = 3;
  std::ranges::stable_sort(shares, std::greater(), &Share::share);
  io::Json listed = io::Json::array();
  for (const Share& strongest : std::span(shares).first(std::min(shares.size(), kListed))) {
    if (strongest.share <= 0) break;
    listed.push_back({{"source", strongest.source}, {"index", strongest.index}, {"share", strongest.share}});
    if (!std::isnan(strongest.x)) listed.back().update({{"x", strongest.x}, {"y", strongest.y}});
  }
  return listed;
}

io::Json mistake_picture(const FitResult& fit, const Album& album, const HeldOutImage& row,
                         const ExplainedImage& mistake) {
  constexpr std::size_t kShownMembers = 4;
  const Dataset& dataset = fit.workspace.dataset;
  io::Json picture = held_out_picture(dataset, album, row);
  const Depiction* depiction = album.depiction(row.image);
  const auto drawings =
      depiction == nullptr ? std::vector<cv::Mat>() : depiction->heat_maps(mistake.evidence, kSmallSide, kShownMembers);
  for (std::size_t side = 0; side < mistake.classes.size(); ++side) {
    const Evidence& evidence = mistake.evidence[side];
    picture["evidence"].push_back({{"class", dataset.classes[mistake.classes[side]]},
                                   {"own", dataset.labels.has(row.image, mistake.classes[side])},
                                   {"absent", evidence.bias <= kAbsentClass},
                                   {"has_place", evidence.has_place()},
                                   {"points", evidence.of_points()},
                                   {"pooled", evidence.pooled},
                                   {"bias", evidence.bias}});
    if (!drawings.empty()) picture["evidence"].back()["jpeg"] = jpeg_of(drawings[side]);
    if (depiction != nullptr && fit.workspace.has_sets_or_bags(fit.options))
      picture["evidence"].back()["strongest"] = strongest_of(depiction->shares(evidence));
  }
  if (std::isfinite(mistake.similarity)) {
    picture["similar"] = album.picture(mistake.similar_image, kSmallSide);
    picture["similar"]["similarity"] = mistake.similarity;
  }
  return picture;
}

// The image's points of the first feature type, each as x, y and whether a center selected it.
io::Json points_of(const FitResult& fit, std::size_t image) {
  const Workspace& workspace = fit.workspace;
  const Labels labels = workspace.dataset.labels.of(image);
  const std::size_t set = fit.centers.size() == 1 || labels.empty() ? 0 : labels[0];
  const Encoder encoder(fit.options, workspace.store.describer().types(), fit.centers[set]);
  io::Json points;
  workspace.store.read(Indices{image}, Indices{0}, [&](std::size_t /*position*/, const StoredImage& stored) {
    const std::vector<bool> selected = encoder.selected(stored, 0);
    Matrix positions;
    stored.copy_positions(0, {0, stored.count(0)}, positions);
    for (std::size_t r = 0; r < positions.rows; ++r) {
      points.push_back({positions.at(r)[0] + 0.5, positions.at(r)[1] + 0.5, selected[r]});
    }
  });
  return points;
}

struct CopyGroup {
  std::size_t number = 0, size = 0;
  Indices images;  // the first few

  // The largest group sorts first.
  bool operator<(const CopyGroup& other) const { return std::tie(other.size, number) < std::tie(size, other.number); }
  static auto fields(auto& self) { return std::tie(self.number, self.size, self.images); }
};

// Collective. Gives every rank the largest groups of copies.
std::vector<CopyGroup> largest_copy_groups(const Job& job, const Dataset& dataset) {
  std::vector<mpi::Keyed<std::size_t>> members;
  for (const std::size_t image : job.world.block(dataset.size())) {
    if (const std::size_t group = dataset.copies.group_of(image); group > 0) members.push_back({group, image});
  }
  std::vector<CopyGroup> groups;
  for (const auto& [number, image] : mpi::group_by_key(job.world, std::move(members))) {
    if (groups.empty() || groups.back().number != number) groups.push_back({number});
    if (++groups.back().size <= kCopiesOfGroup) groups.back().images.push_back(image);
  }
  return mpi::smallest(job.world, std::move(groups), kCopyGroups);
}

// The worst mistakes of all folds, at most one from each unit. The most confident correct prediction of each of a few
// classes follows.
std::vector<ExplainedImage> shown_mistakes(Folds folds) {
  const Dataset& dataset = folds[0].workspace.dataset;
  std::vector<ExplainedImage> all;
  for (const FitResult& fit : folds) all.insert(all.end(), fit.mistakes.begin(), fit.mistakes.end());
  std::ranges::stable_sort(all, {}, [](const ExplainedImage& one) {
    return std::pair(one.is_right, one.is_right ? -one.label_probability : one.label_probability);
  });
  std::set<std::uint64_t> units, classes;
  std::erase_if(all, [&](const ExplainedImage& one) {
    if (one.is_right) return classes.size() == kSurestExamples || !classes.insert(one.classes[0]).second;
    return units.size() == kWorstMistakes || !units.insert(dataset.copies.linked_units[one.image]).second;
  });
  return all;
}

}  // namespace

io::Json report_pictures(Folds folds, const std::vector<HeldOutImage>& held_out) {
  const FitResult& fold = folds[0];
  const Workspace& workspace = fold.workspace;
  const std::vector<ExplainedImage> mistakes = shown_mistakes(folds);
  std::vector<mpi::Keyed<Suspect>> by_unit;
  for (const HeldOutImage& row : held_out) {
    if (!row.right() && row.scored.is_learnable) by_unit.push_back({row.scored.unit, row.as_suspect()});
  }
  const auto suspects = mpi::smallest_of_distinct_keys(workspace.job.world, std::move(by_unit), kSuspects);
  const Indices samples = workspace.has_sets_or_bags(fold.options)
                              ? Indices()
                              : workspace.sample_of(fold.test, kSamples, fold.options.seed);
  const std::vector<CopyGroup> copies = largest_copy_groups(workspace.job, workspace.dataset);

  Indices images = samples;
  for (const CopyGroup& group : copies) images.insert(images.end(), group.images.begin(), group.images.end());
  for (const Suspect& suspect : suspects) images.push_back(suspect.image);
  Indices explained;
  for (const ExplainedImage& mistake : mistakes) {
    images.insert(images.end(), {mistake.image, mistake.similar_image});
    explained.push_back(mistake.image);
  }
  images = sorted_set(std::move(images));
  const Album album(workspace, images, sorted_set(std::move(explained)));
  std::vector<HeldOutImage> shown;
  std::ranges::copy_if(held_out, std::back_inserter(shown),
                       [&](const HeldOutImage& row) { return std::ranges::binary_search(images, row.image); });
  shown = workspace.job.world.gather(std::move(shown));
  if (!workspace.job.world.is_root()) return nullptr;

  const auto row_of = [&](std::size_t image) { return *std::ranges::find(shown, image, &HeldOutImage::image); };
  io::Json all{{"mistakes", io::Json::array()},
               {"suspects", io::Json::array()},
               {"samples", io::Json::array()},
               {"copies", io::Json::array()}};
  for (const CopyGroup& group : copies) {
    all["copies"].push_back({{"group", group.number}, {"size", group.size}});
    for (const std::size_t image : group.images)
      all["copies"].back()["images"].push_back(album.picture(image, kTinySide));
  }
  for (const ExplainedImage& mistake : mistakes) {
    all[mistake.is_right ? "examples" : "mistakes"].push_back(
        mistake_picture(fold, album, row_of(mistake.image), mistake));
  }
  for (const Suspect& suspect : suspects) {
    all["suspects"].push_back(held_out_picture(workspace.dataset, album, row_of(suspect.image)));
  }
  for (const std::size_t image : samples) {
    io::Json picture = album.picture(image, kSampleSide);
    if (!picture.contains("jpeg")) continue;
    picture["points"] = points_of(fold, image);
    all["samples"].push_back(picture);
  }
  return all;
}

}  // namespace imk
