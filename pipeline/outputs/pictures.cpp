#include "pipeline/outputs/pictures.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "io/image/encode.hpp"
#include "io/text.hpp"
#include "pipeline/outputs/evidence_picture.hpp"

namespace imk {
namespace {

constexpr std::size_t kSuspects = 12, kSamples = 6;
constexpr int kSmallSide = 200, kSampleSide = 360, kJpegQuality = 80;

std::string jpeg_of(const cv::Mat& pixels) { return io::base64(io::encode_jpeg(pixels, kJpegQuality)); }

// The pictures of some images. They are read in one pass, since an archive may have to be read from its start.
class Album {
 public:
  Album(const Workspace& workspace, const Indices& images) : workspace_(workspace) {
    Indices entries = sorted_set(pick(workspace.dataset.entries, images));
    io::sort_for_reading(workspace.entries, entries);
    io::EntryReader reader;
    for (const std::size_t number : entries) {
      const io::Entry& entry = workspace.entries[number];
      if (entry.storage == io::Storage::kDescriptorRows) continue;
      try {
        pictures_[number] = thumbnail_of(reader.read(entry), workspace.store.describer(), kSampleSide);
      } catch (const io::Error& error) {
        workspace.job.warn(fmt::format("the report has no picture of {}: {}", entry.path, error.what()));
      }
    }
  }

  // Empty if there is none.
  [[nodiscard]] cv::Mat pixels(std::size_t image, int most_side) const {
    const auto found = pictures_.find(workspace_.dataset.entries[image]);
    if (found == pictures_.end()) return {};
    const cv::Mat& whole = found->second;
    const double zoom = std::min(1.0, static_cast<double>(most_side) / std::max(whole.cols, whole.rows));
    cv::Mat smaller;
    cv::resize(whole, smaller, {std::max(1, cvRound(zoom * whole.cols)), std::max(1, cvRound(zoom * whole.rows))}, 0, 0,
               cv::INTER_AREA);
    return smaller;
  }

  [[nodiscard]] io::Json picture(std::size_t image, int most_side) const {
    const Dataset& dataset = workspace_.dataset;
    io::Json picture{{"path", workspace_.entry(image).path}, {"label", dataset.text_of(dataset.labels.of(image))}};
    if (const cv::Mat own = pixels(image, most_side); !own.empty()) {
      picture.update({{"jpeg", jpeg_of(own)}, {"width", own.cols}, {"height", own.rows}});
    }
    return picture;
  }

 private:
  const Workspace& workspace_;
  std::map<std::size_t, cv::Mat> pictures_;  // by entry
};

struct ShownMistake {
  const Mistake* mistake = nullptr;
  std::size_t image = 0, similar = 0;  // of the dataset
};

std::vector<ShownMistake> worst_of_all(const std::deque<Fit>& folds,
                                       const std::vector<std::vector<Mistake>>& mistakes) {
  std::vector<ShownMistake> shown;
  for (std::size_t fold = 0; fold < mistakes.size(); ++fold) {
    const Partition& images = folds[fold].partition();
    for (const Mistake& own : mistakes[fold]) shown.push_back({&own, images.test[own.row], images.train[own.similar]});
  }
  std::stable_sort(shown.begin(), shown.end(), [](const ShownMistake& a, const ShownMistake& b) {
    return a.mistake->label_probability < b.mistake->label_probability;
  });
  shown.resize(std::min(shown.size(), kWorstMistakes));
  return shown;
}

io::Json held_out_picture(const Dataset& dataset, const Album& album, const HeldOut& held_out, std::size_t row) {
  io::Json picture = album.picture(held_out.images[row], kSmallSide);
  picture.update({{"predicted", dataset.text_of(held_out.predicted.of(row))},
                  {"probability", held_out.probabilities[row]},
                  {"label_probability", held_out.label_probabilities[row]}});
  return picture;
}

io::Json mistake_picture(const Dataset& dataset, const Album& album, const HeldOut& held_out,
                         const ShownMistake& shown) {
  const Mistake& mistake = *shown.mistake;
  const auto row = static_cast<std::size_t>(std::ranges::find(held_out.images, shown.image) - held_out.images.begin());
  io::Json picture = held_out_picture(dataset, album, held_out, row);
  const cv::Mat pixels = album.pixels(shown.image, kSmallSide);
  const auto drawings = pixels.empty() ? std::vector<cv::Mat>() : draw_evidence(pixels, kSmallSide, mistake.evidence);
  for (std::size_t side = 0; side < mistake.classes.size(); ++side) {
    const Evidence& evidence = mistake.evidence[side];
    picture["evidence"].push_back({{"class", dataset.classes[mistake.classes[side]]},
                                   {"own", dataset.labels.has(shown.image, mistake.classes[side])},
                                   {"absent", evidence.bias <= kAbsentClass},
                                   {"points", evidence.of_points()},
                                   {"pooled", evidence.pooled},
                                   {"bias", evidence.bias}});
    if (!drawings.empty()) picture["evidence"].back()["jpeg"] = jpeg_of(drawings[side]);
  }
  if (std::isfinite(mistake.similarity)) {
    picture["similar"] = album.picture(shown.similar, kSmallSide);
    picture["similar"]["similarity"] = mistake.similarity;
  }
  return picture;
}

// Each of the first feature type's, with whether a center selected it.
io::Json points_of(Fit& fit, std::size_t image) {
  const Workspace& workspace = fit.workspace();
  const Labels labels = workspace.dataset.labels.of(image);
  const std::size_t set = fit.centers().size() == 1 || labels.empty() ? 0 : labels[0];
  const Encoder encoder(fit.options(), workspace.store.describer().types(), fit.centers()[set]);
  io::Json points;
  workspace.store.read({image}, Indices{0}, [&](std::size_t /*position*/, const StoredImage& stored) {
    const std::vector<bool> selected = encoder.selected(stored, 0);
    Matrix raw;
    stored.copy_rows(0, raw);
    for (std::size_t r = 0; r < raw.rows; ++r) {
      points.push_back({raw.row(r).last(2)[0] + 0.5, raw.row(r).last(2)[1] + 0.5, selected[r]});
    }
  });
  return points;
}

}  // namespace

io::Json report_pictures(std::deque<Fit>& folds, const HeldOut& held_out,
                         const std::vector<std::vector<Mistake>>& mistakes) {
  const Workspace& workspace = folds[0].workspace();
  const std::vector<ShownMistake> worst = worst_of_all(folds, mistakes);
  const Indices samples = folds[0].own_sample_of(folds[0].partition().test, kSamples);
  Indices suspects = held_out.by_doubt();
  std::erase_if(suspects, [&](std::size_t row) { return held_out.is_right(row); });
  suspects.resize(std::min(suspects.size(), kSuspects));

  Indices images = pick(held_out.images, suspects);
  images.insert(images.end(), samples.begin(), samples.end());
  for (const ShownMistake& shown : worst) images.insert(images.end(), {shown.image, shown.similar});
  const Album album(workspace, images);

  io::Json all{{"mistakes", io::Json::array()}, {"suspects", io::Json::array()}, {"samples", io::Json::array()}};
  for (const ShownMistake& shown : worst)
    all["mistakes"].push_back(mistake_picture(workspace.dataset, album, held_out, shown));
  for (const std::size_t row : suspects)
    all["suspects"].push_back(held_out_picture(workspace.dataset, album, held_out, row));
  for (const std::size_t image : samples) {
    io::Json picture = album.picture(image, kSampleSide);
    if (!picture.contains("jpeg")) continue;
    picture["points"] = points_of(folds[0], image);
    all["samples"].push_back(picture);
  }
  return all;
}

}  // namespace imk
