#include "pipeline/stages/outputs/pictures.hpp"

#include <algorithm>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "io/image/encode.hpp"
#include "io/text.hpp"

namespace imk {
namespace {

constexpr std::size_t kMistakes = 24, kSamples = 6;
constexpr int kMistakeSide = 160, kSampleSide = 360, kJpegQuality = 80;

io::ImageReading thumbnail_reading(const Workspace& workspace, int side) {
  io::ImageReading reading = workspace.store.describer().reading();
  if (reading.rgb_bands.empty() && reading.band_count > 0 && reading.band_count != 3) {
    reading.rgb_bands = reading.band_count > 3 ? Indices{1, 2, 3} : Indices{1};
  }
  reading.max_side = side;
  reading.needs_rgb = true;
  return reading;
}

io::Json picture_of(const Workspace& workspace, std::size_t image, int side) {
  const io::Entry& entry = workspace.entry(image);
  io::Json picture{{"path", entry.path}, {"label", entry.label}};
  if (entry.storage == io::Storage::kDescriptorRows) return picture;
  try {
    const cv::Mat pixels = io::decode_image(io::EntryReader().read(entry), thumbnail_reading(workspace, side)).rgb;
    picture.update(
        {{"jpeg", io::base64(io::encode_jpeg(pixels, kJpegQuality))}, {"width", pixels.cols}, {"height", pixels.rows}});
  } catch (const io::Error& error) {
    workspace.job.warn(fmt::format("the report has no picture of {}: {}", entry.path, error.what()));
  }
  return picture;
}

}  // namespace

io::Json mistake_pictures(const Workspace& workspace, const HeldOut& held_out) {
  Indices wrong = first_indices(held_out.images.size());
  std::erase_if(wrong,
                [&](std::size_t r) { return held_out.predicted[r] == static_cast<std::size_t>(held_out.labels[r]); });
  std::stable_sort(wrong.begin(), wrong.end(),
                   [&](auto a, auto b) { return held_out.probabilities[a] > held_out.probabilities[b]; });
  io::Json pictures = io::Json::array();
  for (const std::size_t r : std::span(wrong).first(std::min(wrong.size(), kMistakes))) {
    pictures.push_back(picture_of(workspace, held_out.images[r], kMistakeSide));
    pictures.back().update(
        {{"predicted", workspace.dataset.classes[held_out.predicted[r]]}, {"probability", held_out.probabilities[r]}});
  }
  return pictures;
}

io::Json sample_pictures(Fit& fit) {
  const Workspace& workspace = fit.workspace();
  const auto& types = workspace.store.describer().types();
  io::Json pictures = io::Json::array();
  for (const std::size_t image : fit.own_sample_of(fit.partition().test, kSamples)) {
    io::Json picture = picture_of(workspace, image, kSampleSide);
    if (!picture.contains("jpeg")) continue;
    const auto label = static_cast<std::size_t>(workspace.dataset.labels[image]);
    const Encoder encoder(fit.options(), types, fit.centers()[fit.centers().size() == 1 ? 0 : label]);
    workspace.store.read({image}, Indices{0}, [&](std::size_t /*position*/, const StoredImage& stored) {
      const std::vector<bool> selected = encoder.selected(stored, 0);
      Matrix raw;
      stored.copy_rows(0, raw);
      for (std::size_t r = 0; r < raw.rows; ++r) {
        picture["points"].push_back({raw.row(r).last(2)[0] + 0.5, raw.row(r).last(2)[1] + 0.5, selected[r]});
      }
    });
    pictures.push_back(picture);
  }
  return pictures;
}

}  // namespace imk
