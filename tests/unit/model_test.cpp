// A model on arrays, with no job and no run folder.
#include <cmath>
#include <opencv2/core.hpp>

#include "io/image/encode.hpp"
#include "pipeline/model/classifier.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/synthetic/scenes.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

constexpr double kSigma = 0.8;

// Two classes over one center at the origin. Normalization changes nothing, so an image is its nearest descriptor.
Model model_over(const Matrix& support, const Settings& settings, std::size_t imported_dimension) {
  Config config = default_config(false);
  config.apply(settings, "");
  config.apply({{"neighbors", "1"}}, "");
  const std::size_t d = support.columns;
  const Normalization identity{.mean = std::vector(d, 0.0F), .projection = matrix_of(d, std::vector(d, 1.0F))};
  Random random(1);
  ModelPart part{.vocabularies = {{.normalization = identity, .centers = Matrix(1, d)}},
                 .terms = {{.feature = 0, .sigmas = {kSigma}}},
                 .svms = {.classes = {0, 1},
                          .support = first_indices(support.rows),
                          .coefficients = Coefficients::of(random_matrix(2, support.rows, random)),
                          .biases = {0.25F, -0.5F}}};
  Matrix encodings(support.rows, encoding_size(1, d));
  Encodings views;
  for (std::size_t r = 0; r < support.rows; ++r) {
    write_encoding(matrix_of(d, {support.at(r), support.at(r + 1)}), encodings.row(r));
    views.emplace_back(encodings.row(r));
  }
  const Options options = parse_options(config.settings);
  part.support.emplace_back(views, options.kernel.kind, d, options.model_precision);
  return {.options = options,
          .shape = {imported_dimension},
          .classes = {"a", "b"},
          .calibration = {.slopes = {2, 2}, .offsets = {0, 0}},
          .parts = {part}};
}

io::Shard shard_of(const Classifier& classifier, const std::vector<Bytes>& inputs) {
  io::Shard shard = classifier.describer().empty_shard();
  Description description;
  for (const Bytes& bytes : inputs) {
    const std::span values(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
    if (const std::size_t width = classifier.describer().imported_dimension(); width > 0) {
      classifier.describer().describe(io::SetInMemory(values, width), description);
    } else {
      classifier.describer().describe(bytes, description);
    }
    append_image(shard, 0, description);
  }
  return shard;
}

Bytes bytes_of(const std::vector<float>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

TEST(Classifier, AStoredModelGivesThePlainSumOverItsSupport) {
  const TemporaryFolder folder;
  Random random(2);
  const Matrix support = random_matrix(800, 2, random);  // more than one run
  const Model model = model_over(support, {{"model-precision", "32"}}, 2);
  write_model(model, folder / "model.h5");
  const Classifier classifier(read_model(folder / "model.h5"));
  EXPECT_EQ(classifier.classes(), model.classes);

  const std::vector nearest{0.3F, -0.2F};
  const Matrix values = classifier.decision_values(shard_of(classifier, {bytes_of({5, 5, nearest[0], nearest[1]})}));
  const SvmSet& svms = model.parts[0].svms;
  for (std::size_t c = 0; c < 2; ++c) {
    double expected = svms.biases[c];
    for (std::size_t s = 0; s < support.rows; ++s) {
      const double kernel = std::exp(-exact_squared_distance(support.row(s), nearest) / (2 * kSigma * kSigma));
      expected += svms.coefficients.at(c, s) * kernel;
    }
    EXPECT_NEAR(values.at(0)[c], expected, 1e-3);
  }
}

TEST(Classifier, ProbabilitiesAreTheSoftmaxAtTheCalibratedSlope) {
  const Classifier classifier(model_over(Matrix(1, 2), {}, 2));
  const std::vector values{-0.5F, 0.5F};
  EXPECT_NEAR(classifier.probabilities(values)[1], 1 / (1 + std::exp(-2.0)), 1e-9);
  EXPECT_EQ(classifier.ranking(values, 2), (Indices{1, 0}));
  EXPECT_THROW(std::ignore = classifier.probabilities(std::vector{1.0F}), std::logic_error);
}

TEST(Classifier, PixelsGiveWhatTheirFileDoesAndABadFileGivesNaN) {
  Random random(3);
  const Classifier classifier(model_over(random_matrix(20, 8, random), {{"features", "jets"}, {"max-side", "60"}}, 0));
  const cv::Mat bgr = SyntheticObject(0, {90, 70}, 5).picture(0);
  cv::Mat rgb = bgr.clone(), deep;
  cv::mixChannels(bgr, rgb, std::vector{0, 2, 1, 1, 2, 0});
  const Matrix of_files = classifier.decision_values(shard_of(classifier, {bytes_of({1}), io::encode_png(rgb)}));
  EXPECT_TRUE(std::isnan(of_files.at(0)[0]));

  rgb.convertTo(deep, CV_16U, 257);
  const Matrix of_pixels = classifier.decision_values(std::vector{rgb, deep, bgr});
  EXPECT_EQ(of_pixels.at(0)[0], of_files.at(1)[0]);
  EXPECT_EQ(of_pixels.at(1)[0], of_files.at(1)[0]);
  EXPECT_NE(of_pixels.at(2)[0], of_files.at(1)[0]);
}

}  // namespace
}  // namespace imk
