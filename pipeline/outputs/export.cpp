#include "pipeline/outputs/export.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/model/feature_settings.hpp"

namespace imk {
namespace {

struct Exported {
  Indices images;
  std::vector<std::int8_t> train;
  Matrix gram;  // on the first rank only
};

Exported exported(Fit& fit) {
  const Workspace& workspace = fit.workspace();
  if (workspace.store.feature_count() > 1 || center_set_count(fit.options(), workspace.class_count()) > 1) {
    throw io::InputError(
        "export needs one feature type, and centers that all classes share; make a run with a single "
        "--features and --centers-from pooled, or for sets with --preset fast");
  }
  Exported all{workspace.dataset.corpus_order(first_indices(workspace.dataset.size()))};
  const auto size = static_cast<double>(all.images.size());
  if (const double needed = 10 * size * size; needed > workspace.job.memory) {
    throw io::InputError("exporting the Gram matrix of {} images needs {} of memory; export a run made with --limit",
                         all.images.size(), io::byte_size(needed));
  }
  Images train = fit.train();
  for (const std::size_t image : all.images) {
    all.train.push_back(std::binary_search(train.begin(), train.end(), image) ? 1 : 0);
  }
  const KernelTerms terms = fit.tuning().terms(0);
  all.gram = fit.source(0).gram(all.images, terms).matrix(only_layer());
  fit.source(0).drop_gram();
  return all;
}

void write_descriptors(Fit& fit, const Encoder& encoder, Images images, io::FileWriter& file) {
  const FeatureStore& store = fit.workspace().store;
  std::vector<std::int64_t> offsets{0};
  for (const std::size_t image : images) {
    offsets.push_back(offsets.back() + static_cast<std::int64_t>(store.count(image, 0)));
  }
  Matrix descriptors(offsets.back(), encoder.dimension(0));
  store.read(images, store.stored_order(images), [&](std::size_t position, const StoredImage& image) {
    const Matrix& set = encoder.normalized(image, 0);
    std::copy(set.values.begin(), set.values.end(), descriptors.at(offsets[position]));
  });
  write_record(file, "descriptors", descriptors);
  file.write("offsets", offsets);
}

}  // namespace

void export_hdf5(Fit& fit, const io::Path& path) {
  const Workspace& workspace = fit.workspace();
  const Exported all = exported(fit);
  const Matrix decisions = fit.decisions().collected(workspace.job.world, fit.test().size());
  const Encoder& encoder = fit.source(0).encoder();
  if (!workspace.job.world.is_root()) return;

  const Options& options = fit.options();
  io::FileWriter file(path, "export");
  file.attribute("kernel", options.settings.at("kernel"));
  file.attribute("sigma", fit.tuning().terms(0)[0].sigmas[0]);
  file.attribute("cost", fit.tuning().cost);
  file.attribute("neighbors",
                 static_cast<int>(FeatureSettings(options, workspace.store.describer().types()[0]).neighbors));
  file.attribute("fuzzifier", encoder.vocabularies()[0].fuzzifier);
  write_descriptors(fit, encoder, all.images, file);
  if (const auto& gains = encoder.vocabularies()[0].gains; !gains.empty()) file.write("gains", gains);
  file.write("labels", workspace.labels(all.images).flat());
  file.write("classes", workspace.dataset.classes);
  file.write("train", all.train);
  if (options.kernel.kind == KernelKind::kIntermediate) {
    write_record(file, "centers", encoder.vocabularies()[0].centers);
  }
  write_record(file, "gram", all.gram);
  std::vector<float> ordered;
  for (const std::size_t row : workspace.dataset.corpus_order(fit.test())) {
    ordered.insert(ordered.end(), decisions.at(row), decisions.at(row + 1));
  }
  file.write("decision", ordered, {decisions.rows, decisions.columns});
  file.commit();
}

void export_libsvm(Fit& fit, const io::Path& path) {
  const Workspace& workspace = fit.workspace();
  const Exported all = exported(fit);
  if (!workspace.job.world.is_root()) return;
  std::array<io::PendingFile, 2> files{io::PendingFile(held_out_file_of(path)), io::PendingFile(path)};
  std::array<std::size_t, 2> written{};
  for (std::size_t r = 0; r < all.images.size(); ++r) {
    const std::size_t side = all.train[r] == 0 ? 0 : 1;
    std::string line =
        fmt::format("{} 0:{}", fmt::join(workspace.dataset.labels.of(all.images[r]), ","), ++written.at(side));
    for (std::size_t c = 0, column = 0; c < all.images.size(); ++c) {
      if (all.train[c] != 0) line += fmt::format(" {}:{:.9g}", ++column, all.gram.at(r)[c]);
    }
    files.at(side).append(line + "\n");
  }
  for (auto& file : files) file.commit();
  io::say(stdout, fmt::format("Wrote {0} and {0}.test. Train with: svm-train -t 4 -c {1:g}\n", path.string(),
                              std::min(fit.tuning().cost, 1e9)));
}

}  // namespace imk
