#include "pipeline/outputs/export.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/model/feature_settings.hpp"

namespace imk {
namespace {

// For each image of the fit's Gram matrix, 1 if the fit trained on it, and 0 if it was held out.
std::vector<std::int8_t> training_flags(const FitResult& fit) {
  std::vector<std::int8_t> flags;
  for (const std::size_t image : fit.gram.images) flags.push_back(std::ranges::binary_search(fit.test, image) ? 0 : 1);
  return flags;
}

void write_descriptors(const FitResult& fit, const Encoder& encoder, Images images, io::FileWriter& file) {
  const FeatureStore& store = fit.workspace.store;
  std::vector<std::int64_t> offsets{0};
  for (const std::size_t image : images) {
    offsets.push_back(offsets.back() + static_cast<std::int64_t>(store.count(image, 0)));
  }
  Matrix descriptors(offsets.back(), encoder.vocabularies()[0].normalization.dimension());
  store.read(images, store.stored_order(images), [&](std::size_t position, const StoredImage& image) {
    const Matrix& set = encoder.normalized(image, 0);
    std::copy(set.values.begin(), set.values.end(), descriptors.at(offsets[position]));
  });
  write_record(file, "descriptors", descriptors);
  file.write("offsets", offsets);
}

void write_axes(const Vocabulary& vocabulary, io::FileWriter& file) {
  std::vector<float> axes;
  for (const std::int8_t steps : vocabulary.axes.steps) axes.push_back(static_cast<float>(steps) * CenterAxes::kStep);
  file.write("axes", axes, {vocabulary.centers.rows, vocabulary.centers.columns, vocabulary.axes.count});
}

}  // namespace

void require_exportable(const Workspace& workspace, const Options& options) {
  if (workspace.store.feature_count() > 1 || center_set_count(options, workspace.class_count()) > 1) {
    throw io::InputError(
        "export needs one feature type, and centers that all classes share; make a run with a single "
        "--features and --centers-from pooled, or for sets with --preset fast");
  }
  if (options.views > 1) {
    throw io::InputError("an exported Gram matrix has one row for each image, so export a run with --views plain");
  }
  if (options.costs.front() < options.rare_cost) {
    throw io::InputError("an export has one C for both sides of an SVM, so export a run with --rare-cost 0");
  }
  constexpr double kBytesPerEntry = 10;
  const auto images = static_cast<double>(workspace.dataset.size());
  if (const double needed = kBytesPerEntry * images * images; needed > workspace.job.memory) {
    throw io::InputError("exporting the Gram matrix of {} images needs {} of memory; export a run made with --limit",
                         workspace.dataset.size(), io::byte_size(needed));
  }
}

void export_hdf5(const FitResult& fit, const io::Path& path) {
  const Workspace& workspace = fit.workspace;
  const Matrix decisions = fit.decisions.gathered(workspace.job.world);
  const Encoder encoder(fit.options, workspace.store.describer().types(), fit.centers[0]);
  if (!workspace.job.world.is_root()) return;

  const Options& options = fit.options;
  io::FileWriter file(path, "export");
  file.attribute("kernel", options.settings.at("kernel"));
  file.attribute("sigma", fit.tuning.terms(0)[0].sigmas[0]);
  file.attribute("cost", fit.tuning.cost);
  file.attribute("neighbors",
                 static_cast<int>(FeatureSettings(options, workspace.store.describer().types()[0]).neighbors));
  file.attribute("fuzzifier", encoder.vocabularies()[0].fuzzifier);
  write_descriptors(fit, encoder, fit.gram.images, file);
  if (const auto& gains = encoder.vocabularies()[0].gains; !gains.empty()) file.write("gains", gains);
  if (encoder.vocabularies()[0].axes.count > 0) write_axes(encoder.vocabularies()[0], file);
  file.write("labels", workspace.labels(fit.gram.images).flat());
  file.write("classes", workspace.dataset.classes);
  file.write("train", training_flags(fit));
  if (options.kernel.kind == KernelKind::kIntermediate) {
    write_record(file, "centers", encoder.vocabularies()[0].centers);
  }
  write_record(file, "gram", fit.gram.values);
  std::vector<float> ordered;
  for (const std::size_t row : workspace.dataset.corpus_order(fit.test)) {
    ordered.insert(ordered.end(), decisions.at(row), decisions.at(row + 1));
  }
  file.write("decision", ordered, {decisions.rows, decisions.columns});
  file.commit();
}

void export_libsvm(const FitResult& fit, const io::Path& path) {
  const Workspace& workspace = fit.workspace;
  const std::vector<std::int8_t> trains = training_flags(fit);
  if (!workspace.job.world.is_root()) return;
  std::array<io::PendingFile, 2> files{io::PendingFile(held_out_file_of(path)), io::PendingFile(path)};
  std::array<std::size_t, 2> written{};
  for (std::size_t r = 0; r < fit.gram.images.size(); ++r) {
    const std::size_t side = trains[r] == 0 ? 0 : 1;
    std::string line =
        fmt::format("{} 0:{}", fmt::join(workspace.dataset.labels.of(fit.gram.images[r]), ","), ++written.at(side));
    for (std::size_t c = 0, column = 0; c < fit.gram.images.size(); ++c) {
      if (trains[c] != 0) line += fmt::format(" {}:{:.9g}", ++column, fit.gram.values.at(r)[c]);
    }
    files.at(side).append(line + "\n");
  }
  for (auto& file : files) file.commit();
  io::say(stdout, fmt::format("Wrote {0} and {0}.test. Train with: svm-train -t 4 -c {1:g}\n", path.string(),
                              std::min(fit.tuning.cost, 1e9)));
}

}  // namespace imk
