#pragma once

#include <cmath>

#include "pipeline/svm/smo/exact_outputs.hpp"

namespace imk {

// A row's number in a batched SMO, on which all ranks agree.
using Row = std::uint32_t;

// A row whose coefficient can move one way, and by how much its residual lies on that side of a common level.
struct Candidate {
  float pull = 0;
  Row row = 0;
};

// The rows that would move most. Each side has its strongest row, and then only rows whose pull is positive.
struct Nominees {
  std::vector<Candidate> rising, falling;
  std::vector<Row> sleepers;  // that have just fallen asleep

  // Keeps the `count` strongest of each side, in no order. Ties go to the lower row, so the result does not depend on
  // how the rows were divided before.
  void trim(std::size_t count);
  // Strongest first.
  void sort();
  void add(const Nominees& more);
  static auto fields(auto& self) { return std::tie(self.rising, self.falling, self.sleepers); }
};

// What a solving rank asks of the nominations.
struct Call {
  double level = 0;        // what residuals and pulls are measured from: the best guess at the bias
  std::size_t wanted = 0;  // the most rows that either side need nominate
  // A row at a bound falls asleep if its pull is below minus this. It is then neither nominated nor kept up to date.
  double sleep_beyond = HUGE_VAL;
};

// One SVM as a rank sees it in its own rows: their outputs, and which way each one's coefficient can move.
class SmoRows {
 public:
  static constexpr std::size_t kBytesPerRow = sizeof(std::int64_t) + sizeof(std::uint8_t);

  // A sign of 0 is a row that is only judged, and not trained on.
  SmoRows(const std::vector<std::int8_t>& signs, const OutputScale& scale);

  // These take positions among the rank's rows.
  void set_coefficient(std::size_t place, double coefficient, double cost);
  void apply(std::span<const ColumnChange> changes, Range places) { scale_.apply(changes, places, outputs_.data()); }
  // The same for columns that hold only the rows `places`.
  void apply(std::span<const ColumnChange> changes, Range positions, const Indices& places);
  void clear_outputs() { std::ranges::fill(outputs_, 0); }
  // Without the bias.
  [[nodiscard]] double output(std::size_t place) const { return scale_.value(outputs_[place]); }
  [[nodiscard]] float residual(std::size_t place, double level) const;

  // Frees the coefficients that were held at the cost.
  void raise_cost();
  // `rows` has the number of each of the rank's rows.
  Nominees nominate(std::span<const Row> rows, const Call& call);

  void put_to_sleep(std::size_t place);
  void wake_all();
  [[nodiscard]] Indices awake_places() const;

 private:
  OutputScale scale_;
  std::vector<std::int64_t> outputs_;
  std::vector<std::uint8_t> flags_;
};

}  // namespace imk
