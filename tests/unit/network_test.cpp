#include <cmath>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/features/network/tensor_layout.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

std::string read_as(const TensorShape& shape, const TensorShape& input = {1, 3, 224, 224}) {
  const auto layout = output_layout(shape, *image_layout(input));
  return layout ? layout_text(*layout) : "unusable";
}

TEST(TensorLayout, ReadsTheOutputsOfUsualNetworks) {
  EXPECT_EQ(read_as({1, 2048, 7, 7}), "7x7 cells of 2048");
  EXPECT_EQ(read_as({1, 7, 7, 768}), "7x7 cells of 768");  // Swin
  EXPECT_EQ(read_as({1, 512, 10, 13}, {1, 3, 300, 400}), "10x13 cells of 512");
  EXPECT_EQ(read_as({1, 196, 768}), "14x14 cells of 768");
  EXPECT_EQ(read_as({1, 257, 384}), "16x16 cells of 384 and a class token");
  EXPECT_EQ(read_as({1, 198, 192}), "14x14 cells of 192 and a class token, without the next 1 of its tokens");
  for (const std::int64_t registers : {4, 8, 16, 24, 64}) {
    EXPECT_EQ(read_as({1, 257 + registers, 384}),
              "16x16 cells of 384 and a class token, without the next " + std::to_string(registers) + " of its tokens");
  }
  EXPECT_EQ(read_as({1, 129, 768}, {1, 3, 256, 128}), "16x8 cells of 768 and a class token");
  EXPECT_EQ(read_as({1, 180, 256}), "180 tokens of 256, without positions");
  for (const TensorShape& shape : {TensorShape{1, 1001, 1, 1}, {1, 1, 1, 1001}, {1, 1, 1001}, {1, 1001}, {1001}}) {
    EXPECT_EQ(read_as(shape), "a vector of 1001");
  }
  for (const TensorShape& shape : {TensorShape{}, {2, 8}, {1, 0, 8}, {1, 8, 2, 7, 7}})
    EXPECT_EQ(read_as(shape), "unusable");
}

TEST(TensorLayout, AnInputIsOneGrayOrColorImage) {
  EXPECT_EQ(image_layout({-1, -1, -1, -1})->shape(), (TensorShape{1, 3, 224, 224}));
  EXPECT_EQ(image_layout({-1, 1, 28, 28})->shape(), (TensorShape{1, 1, 28, 28}));
  EXPECT_EQ(image_layout({1, -1, -1, 3})->shape(), (TensorShape{1, 224, 224, 3}));
  EXPECT_FALSE(image_layout({1, 13, 64, 64}));
  EXPECT_FALSE(image_layout({1, 784}));
}

TEST(Eigenpairs, OfAWideCovarianceSpanTheLeadingVariance) {
  constexpr std::size_t kSize = 400, kKept = 40;
  const auto variance = [](std::size_t axis) { return 1 / static_cast<double>(1 + axis); };
  std::vector<double> matrix(kSize * kSize);
  for (std::size_t axis = 0; axis < kSize; ++axis) matrix[axis * kSize + axis] = variance(axis);
  const Eigenpairs pairs = leading_eigenpairs(matrix, kSize, kKept);
  for (std::size_t axis = 0; axis < kKept; ++axis) {
    EXPECT_NEAR(pairs.values[axis] / variance(axis), 1, 0.01);
    EXPECT_NEAR(squared_norm(pairs.vectors.row(axis)), 1, 1e-5);
  }
  EXPECT_NEAR(std::abs(pairs.vectors.at(3)[3]), 1, 1e-4);
}

}  // namespace
}  // namespace imk
