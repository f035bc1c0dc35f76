#pragma once

#include "io/store/record.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

// The SVMs' coefficients, classes x support. With many classes, an image supports few of them, so zeros are left out.
struct Coefficients {
  std::size_t classes = 0;
  Indices starts{0};  // of each support image's values, and their end last
  // The class of each value. Empty if every image has a value for every class, zeros included.
  std::vector<std::int32_t> rows;
  std::vector<float> values;

  // Sparse or dense, whichever is smaller.
  static Coefficients of(const Matrix& table);
  [[nodiscard]] std::size_t row_of(std::size_t value) const {
    return rows.empty() ? value % classes : static_cast<std::size_t>(rows[value]);
  }
  [[nodiscard]] float at(std::size_t row, std::size_t image) const;
  // The dense table of classes x `images`.
  [[nodiscard]] Matrix table(Range images) const;
};

void describe(io::Like<Coefficients> auto& record, const auto& member) {
  member("classes", record.classes);
  member("starts", record.starts);
  member("rows", record.rows);
  member("values", record.values);
}

// Before format 4, a file held the whole table.
void read_record(const io::FileReader& file, const std::string& name, Coefficients& coefficients);

}  // namespace imk
