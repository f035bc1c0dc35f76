#include "pipeline/model/coefficients.hpp"

#include <algorithm>

namespace imk {

Coefficients Coefficients::of(const Matrix& table) {
  const auto zeros = static_cast<std::size_t>(std::ranges::count(table.values, 0.0F));
  const bool sparse = 2 * zeros > table.values.size();
  Coefficients coefficients{.classes = table.rows};
  for (std::size_t image = 0; image < table.columns; ++image) {
    for (std::size_t row = 0; row < table.rows; ++row) {
      if (sparse && table.at(row)[image] == 0) continue;
      if (sparse) coefficients.rows.push_back(static_cast<std::int32_t>(row));
      coefficients.values.push_back(table.at(row)[image]);
    }
    coefficients.starts.push_back(coefficients.values.size());
  }
  return coefficients;
}

float Coefficients::at(std::size_t row, std::size_t image) const {
  if (rows.empty()) return values.empty() ? 0 : values[starts[image] + row];
  const auto image_rows = std::span(rows).subspan(starts[image], starts[image + 1] - starts[image]);
  const std::size_t place = place_in(image_rows, static_cast<std::int32_t>(row));
  const bool has = place < image_rows.size() && static_cast<std::size_t>(image_rows[place]) == row;
  return has ? values[starts[image] + place] : 0;
}

Matrix Coefficients::table(Range images) const {
  Matrix part(classes, images.size());
  for (std::size_t image = images.first; image < images.last; ++image) {
    for (std::size_t value = starts[image]; value < starts[image + 1]; ++value) {
      part.at(row_of(value))[image - images.first] = values[value];
    }
  }
  return part;
}

void read_record(const io::FileReader& file, const std::string& name, Coefficients& coefficients) {
  if (file.version() >= 4) return io::read_record<Coefficients>(file, name, coefficients);
  Matrix table;
  io::read_record(file, name, table);
  coefficients = Coefficients::of(table);
}

}  // namespace imk
