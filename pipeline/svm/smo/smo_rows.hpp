#pragma once

#include <cmath>

#include "pipeline/svm/side_costs.hpp"
#include "pipeline/svm/smo/exact_outputs.hpp"

namespace imk {

// A row's number in a batched SMO, on which all ranks agree.
using Row = std::uint32_t;

// A row whose coefficient can rise or fall. The pull is how far its residual lies from `Call::level` in that direction.
struct Candidate {
  float pull = 0;
  Row row = 0;
};

// The rows that violate the optimality conditions most. Each side has its strongest row, and then only positive pulls.
struct Nominees {
  std::vector<Candidate> rising, falling;
  std::vector<Row> shrunk_rows;  // the rows that have just left the active set

  // Keeps the `count` strongest of each side, in no order. Ties go to the lower row, so the result does not depend on
  // how the rows are partitioned over ranks.
  void trim(std::size_t count);
  // Strongest first.
  void sort();
  void add(const Nominees& more);
  static auto fields(auto& self) { return std::tie(self.rising, self.falling, self.shrunk_rows); }
};

// What the rank that solves an SVM asks of the ranks that nominate rows.
struct Call {
  double level = 0;        // what residuals and pulls are measured from: the best guess at the bias
  std::size_t wanted = 0;  // the most rows that either side need nominate
  // A row at a bound is shrunk if its pull is below minus this. A shrunk row is neither nominated nor kept up to date.
  double shrink_beyond = HUGE_VAL;
};

// The part of one SVM that concerns this rank's rows: their outputs, and which way each coefficient can move.
class SmoRows {
 public:
  static constexpr std::size_t kBytesPerRow = sizeof(std::int64_t) + sizeof(std::uint8_t);

  // A row with the sign 0 gets an output, but is not trained on.
  SmoRows(const std::vector<std::int8_t>& signs, const OutputScale& scale);

  // A `place` is a position among this rank's rows.
  void set_coefficient(std::size_t place, double coefficient);
  void apply(std::span<const ColumnChange> changes, Range places) { scale_.apply(changes, places, outputs_.data()); }
  // The same for compacted columns, whose entry i belongs to the row places[i]. `positions` is a range of such entries.
  void apply(std::span<const ColumnChange> changes, Range positions, const Indices& places);
  void clear_outputs() { std::ranges::fill(outputs_, 0); }
  // The decision value without the bias.
  [[nodiscard]] double output(std::size_t place) const { return scale_.value(outputs_[place]); }
  [[nodiscard]] float residual(std::size_t place, double level) const;

  // Frees the coefficients that were held at a cost which has risen. Neither cost may fall.
  void raise_costs(const SideCosts& costs);
  [[nodiscard]] const SideCosts& costs() const { return costs_; }
  // `rows` has the number of each of the rank's rows.
  Nominees nominate(std::span<const Row> rows, const Call& call);

  void shrink_row(std::size_t place);
  void unshrink_all();
  [[nodiscard]] Indices active_places() const;

 private:
  OutputScale scale_;
  SideCosts costs_{.positive = 0, .negative = 0};
  std::vector<std::int64_t> outputs_;
  std::vector<std::uint8_t> flags_;
};

}  // namespace imk
