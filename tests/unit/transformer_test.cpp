#include <cmath>
#include <numbers>

#include "pipeline/features/network/attention.hpp"
#include "pipeline/features/network/token_steps.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

// In double precision, for one token and head.
std::vector<double> plain_mix(const Matrix& projected, const AttentionShape& shape, double scale, std::size_t token,
                              std::size_t head) {
  const auto part = [&](std::size_t row, std::size_t third) {
    return projected.row(row).subspan((third * shape.heads + head) * shape.head_width, shape.head_width);
  };
  std::vector<double> scores(shape.tokens), mixed(shape.head_width);
  for (std::size_t key = 0; key < shape.tokens; ++key) {
    for (std::size_t c = 0; c < shape.head_width; ++c) scores[key] += scale * part(token, 0)[c] * part(key, 1)[c];
  }
  const double top = std::ranges::max(scores);
  double total = 0;
  for (const double score : scores) total += std::exp(score - top);
  for (std::size_t key = 0; key < shape.tokens; ++key) {
    for (std::size_t c = 0; c < shape.head_width; ++c)
      mixed[c] += std::exp(scores[key] - top) / total * part(key, 2)[c];
  }
  return mixed;
}

void expect_plain_attention(const Matrix& projected, const AttentionShape& shape, float scale, double tolerance) {
  std::vector<double> expected;
  for (std::size_t i = 0; i < shape.tokens * shape.heads; ++i) {
    const std::vector<double> own = plain_mix(projected, shape, scale, i / shape.heads, i % shape.heads);
    expected.insert(expected.end(), own.begin(), own.end());
  }
  on_every_instruction_set([&] {
    std::vector<float> mixed(expected.size(), NAN);
    attend(projected.values, shape, scale, mixed);
    for (std::size_t i = 0; i < mixed.size(); ++i) ASSERT_NEAR(mixed[i], expected[i], tolerance) << i;
  });
}

TEST(Attention, IsThePlainOneForAnyShape) {
  Random random(1);
  for (const auto& shape : {AttentionShape{257, 2, 64}, {1, 1, 1}, {2, 3, 5}, {50, 2, 80}, {97, 1, 33}, {64, 4, 16}}) {
    const Matrix projected = random_matrix(shape.tokens, 3 * shape.heads * shape.head_width, random);
    for (const float scale : {0.01F, 1.0F, 4.0F}) expect_plain_attention(projected, shape, scale, /*tolerance=*/4e-3);
  }
}

TEST(Attention, DoesNotOverflowWhereEveryNumberIsTheLargest) {
  for (const auto& shape : {AttentionShape{3, 1, 2}, {16, 1, 64}, {1025, 1, 3}, {40, 1, 257}}) {
    Matrix projected(shape.tokens, 3 * shape.head_width);
    for (const float other_sign : {1.0F, -1.0F}) {
      for (std::size_t token = 0; token < shape.tokens; ++token) {
        std::ranges::fill(projected.row(token), token % 2 == 0 ? 7 : 7 * other_sign);
      }
      expect_plain_attention(projected, shape, /*scale=*/1, /*tolerance=*/0.01);
    }
  }
}

// One key takes nine tenths, and the others each a ten-thousandth.
TEST(Attention, KeepsManySmallSharesBesideALargeOne) {
  const AttentionShape shape{.tokens = 1025, .heads = 1, .head_width = 1};
  Matrix projected(shape.tokens, 3);
  for (std::size_t token = 1; token < shape.tokens; ++token) projected.at(token)[0] = projected.at(token)[2] = 1;
  projected.at(0)[1] = std::log(9 * 1024.0F);
  expect_plain_attention(projected, shape, /*scale=*/1, /*tolerance=*/0.002);
}

TEST(Attention, HidesNoBrokenValueAndSurvivesZeros) {
  const AttentionShape shape{.tokens = 5, .heads = 1, .head_width = 4};
  expect_plain_attention(Matrix(5, 12), shape, /*scale=*/1, /*tolerance=*/0);
  on_every_instruction_set([&] {
    for (std::size_t column = 0; column < 12; ++column) {
      Matrix projected(5, 12), mixed(5, 4);
      projected.at(3)[column] = column % 2 == 0 ? NAN : -HUGE_VALF;
      attend(projected.values, shape, /*scale=*/1, mixed.values);
      EXPECT_TRUE(std::ranges::none_of(mixed.values, [](float value) { return std::isfinite(value); })) << column;
    }
  });
}

TEST(TokenSteps, NormalizationIsThePlainOneFarFromZeroToo) {
  Random random(2);
  for (const std::size_t width : {2, 31, 384, 1000}) {
    Matrix tokens = random_matrix(3, width, random), normed(3, width);
    for (float& value : tokens.row(1)) value += 100;
    const Matrix affine = random_matrix(2, width, random);
    on_every_instruction_set([&] {
      normalize_tokens(tokens.values, affine.row(0), affine.row(1), /*epsilon=*/0.01F, normed.values);
      for (std::size_t r = 0; r < tokens.rows; ++r) {
        double mean = 0, variance = 0.01;
        for (const float value : tokens.row(r)) mean += value / static_cast<double>(width);
        for (const float value : tokens.row(r)) variance += std::pow(value - mean, 2) / static_cast<double>(width);
        for (std::size_t c = 0; c < width; ++c) {
          const double expected = (tokens.at(r)[c] - mean) / std::sqrt(variance) * affine.at(0)[c] + affine.at(1)[c];
          ASSERT_NEAR(normed.at(r)[c], expected, 1e-4);
        }
      }
    });
  }
}

TEST(TokenSteps, GeluIsWithinItsApproximationOfTheExactOne) {
  Random random(3);
  std::vector<float> values = random_matrix(1, 1000, random, /*reach=*/6).values;
  values.insert(values.end(), {0, 1e30F, -1e30F, 50, -50, NAN});
  on_every_instruction_set([&] {
    std::vector<float> out(values.size());
    gelu(values, out);
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      ASSERT_NEAR(out[i], values[i] * std::erfc(-values[i] / std::numbers::sqrt2) / 2, 5e-4) << values[i];
    }
    EXPECT_TRUE(std::isnan(out.back()));
  });
}

}  // namespace
}  // namespace imk
