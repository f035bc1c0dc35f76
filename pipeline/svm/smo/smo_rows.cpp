#include "pipeline/svm/smo/smo_rows.hpp"

#include "pipeline/arrays/simd.hpp"

namespace imk {
namespace {

constexpr unsigned kPositive = 1, kRises = 2, kFalls = 4, kShrunk = 8;

bool stronger(const Candidate& a, const Candidate& b) { return a.pull != b.pull ? a.pull > b.pull : a.row < b.row; }

void keep_strongest(std::vector<Candidate>& side, std::size_t count) {
  if (side.empty()) return;
  const Candidate strongest = *std::min_element(side.begin(), side.end(), stronger);
  std::erase_if(side,
                [&](const Candidate& candidate) { return candidate.pull <= 0 && candidate.row != strongest.row; });
  if (side.size() <= count) return;
  std::nth_element(side.data(), side.data() + count, side.data() + side.size(), stronger);
  side.resize(count);
}

// Collects one side's candidates, and skips any whose pull is already too weak to be among the `count` strongest.
class Shortlist {
 public:
  Shortlist(std::vector<Candidate>& side, std::size_t count) : side_(side), count_(count) {}

  void offer(float pull, Row row) {
    if (pull < bar_) return;
    side_.push_back({pull, row});
    if (bar_ < 0) bar_ = std::min(pull, 0.0F);
    if (side_.size() < kSlack * count_) return;
    keep_strongest(side_, count_);
    if (side_.size() == count_) bar_ = std::max_element(side_.begin(), side_.end(), stronger)->pull;
  }

 private:
  static constexpr std::size_t kSlack = 3;

  std::vector<Candidate>& side_;
  std::size_t count_;
  float bar_ = std::numeric_limits<float>::lowest();
};

}  // namespace

void Nominees::trim(std::size_t count) {
  keep_strongest(rising, count);
  keep_strongest(falling, count);
}

void Nominees::sort() {
  std::sort(rising.begin(), rising.end(), stronger);
  std::sort(falling.begin(), falling.end(), stronger);
}

void Nominees::add(const Nominees& more) {
  rising.insert(rising.end(), more.rising.begin(), more.rising.end());
  falling.insert(falling.end(), more.falling.begin(), more.falling.end());
  shrunk_rows.insert(shrunk_rows.end(), more.shrunk_rows.begin(), more.shrunk_rows.end());
}

SmoRows::SmoRows(const std::vector<std::int8_t>& signs, const OutputScale& scale)
    : scale_(scale), outputs_(round_up(signs.size(), kMaxLanes)), flags_(signs.size()) {
  for (std::size_t place = 0; place < signs.size(); ++place) {
    if (signs[place] != 0) flags_[place] = signs[place] > 0 ? kPositive | kRises : kFalls;
  }
}

void SmoRows::set_coefficient(std::size_t place, double coefficient) {
  const bool positive = (flags_[place] & kPositive) != 0;
  const bool rises = coefficient < (positive ? costs_.positive : 0);
  const bool falls = coefficient > (positive ? 0 : -costs_.negative);
  flags_[place] = static_cast<std::uint8_t>((positive ? kPositive : 0) | (rises ? kRises : 0) | (falls ? kFalls : 0));
}

float SmoRows::residual(std::size_t place, double level) const {
  const double sign = 2 * static_cast<double>(flags_[place] & kPositive) - 1;
  return static_cast<float>(sign - output(place) - level);
}

void SmoRows::raise_costs(const SideCosts& costs) {
  for (std::uint8_t& flags : flags_) {
    if (flags == (kPositive | kFalls) && costs.positive > costs_.positive) flags |= kRises;
    if (flags == kRises && costs.negative > costs_.negative) flags |= kFalls;
  }
  costs_ = costs;
}

void SmoRows::apply(std::span<const ColumnChange> changes, Range positions, const Indices& places) {
  if (changes.empty()) return;
  std::vector<ColumnChange> from_first(changes.begin(), changes.end());
  for (ColumnChange& change : from_first) change.column += positions.first;
  std::vector<std::int64_t> sums(positions.size());
  scale_.apply(from_first, {0, sums.size()}, sums.data());
  for (std::size_t i = positions.first; i < std::min(positions.last, places.size()); ++i) {
    // Either partial sum may have wrapped around, so the addition is unsigned.
    outputs_[places[i]] =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(outputs_[places[i]]) + sums[i - positions.first]);
  }
}

Nominees SmoRows::nominate(std::span<const Row> rows, const Call& call) {
  constexpr std::array<float, 2> kAllowed{-INFINITY, 0};  // a table, since a branch here is hard to predict
  Nominees nominees;
  Shortlist rising(nominees.rising, call.wanted), falling(nominees.falling, call.wanted);
  for (std::size_t place = 0; place < flags_.size(); ++place) {
    if ((flags_[place] & kShrunk) != 0) continue;
    const float pull = residual(place, call.level);
    const float up = kAllowed[(flags_[place] & kRises) / kRises] + pull;
    const float down = kAllowed[(flags_[place] & kFalls) / kFalls] - pull;
    if (std::max(up, down) < -call.shrink_beyond) {
      shrink_row(place);
      nominees.shrunk_rows.push_back(rows[place]);
      continue;
    }
    rising.offer(up, rows[place]);
    falling.offer(down, rows[place]);
  }
  nominees.trim(call.wanted);
  return nominees;
}

void SmoRows::shrink_row(std::size_t place) { flags_[place] |= kShrunk; }

void SmoRows::unshrink_all() {
  for (std::uint8_t& flags : flags_) flags &= ~kShrunk;
}

Indices SmoRows::active_places() const {
  Indices places = first_indices(flags_.size());
  std::erase_if(places, [&](std::size_t place) { return (flags_[place] & kShrunk) != 0; });
  return places;
}

}  // namespace imk
