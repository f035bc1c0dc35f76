#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

#include "io/system/files.hpp"
#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/matrix.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {

// Runs `check` with each instruction set that this CPU has.
inline void on_every_instruction_set(const std::function<void()>& check) {
  const std::int64_t all = available_instruction_sets();
  for (std::int64_t rest = all; rest != 0; rest &= rest - 1) {
    use_instruction_sets(rest & -rest);
    SCOPED_TRACE(instruction_set_name());
    check();
  }
  use_instruction_sets(all);
}

inline Matrix random_matrix(std::size_t rows, std::size_t columns, Random& random, double reach = 1) {
  Matrix matrix(rows, columns);
  for (float& value : matrix.values) value = static_cast<float>(random.uniform(-reach, reach));
  return matrix;
}

inline Matrix matrix_of(std::size_t columns, const std::vector<float>& values) {
  Matrix matrix(values.size() / columns, columns);
  matrix.values = values;
  return matrix;
}

inline double exact_squared_distance(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += (double{a[i]} - b[i]) * (double{a[i]} - b[i]);
  return sum;
}

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / ("imk-test-" + io::unique_name())) {
    io::make_folder(path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  io::Path operator/(const std::string& name) const { return path_ / name; }

 private:
  io::Path path_;
};

}  // namespace imk
