#include "pipeline/outputs/depiction.hpp"

#include <opencv2/imgproc.hpp>

#include "io/corpus/names.hpp"
#include "io/text/csv.hpp"

namespace imk {
namespace {

constexpr std::size_t kFewMembers = 4, kManyMembers = 64;
// Enlarging a tiny image further shows nothing more, and compressing the picture is most of the time of --explain.
constexpr int kMostZoom = 4, kLeastSide = 256;
// A contribution is drawn as a Gaussian whose σ is about half the spacing of the descriptors. These limits on σ are
// fractions of the picture's side.
constexpr float kLeastSpreadInImage = 0.025F, kLeastSpreadInSet = 0.005F, kMostSpread = 0.08F;

// The median step between neighbors in a column of a grid. Scattered points get about their mean distance.
double spacing_of(io::Coordinates points, double area) {
  std::ranges::sort(points);
  std::vector<double> steps;
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (points[i][0] == points[i - 1][0] && points[i][1] > points[i - 1][1]) {
      steps.push_back(points[i][1] - points[i - 1][1]);
    }
  }
  if (steps.empty()) return area > 0 ? std::sqrt(area / static_cast<double>(points.size())) / 2 : 1;
  const auto median = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, median);
  return *median;
}

}  // namespace

Depiction::Depiction(const io::Entry& entry, io::EntryReader& reader, const Describer& describer, int side,
                     bool for_evidence) {
  std::span<const io::Entry> inputs = entry.inputs();
  if (!for_evidence) inputs = inputs.first(std::min(inputs.size(), kFewMembers));
  if (inputs.size() > kManyMembers) side /= 2;
  members_.resize(inputs.size());
  for (const std::size_t m : io::reading_order(inputs)) {
    Member& member = members_[m];
    member.path = inputs[m].path;
    if (inputs[m].is_set()) {
      member.counts = {inputs[m].rows};
      const bool shares_its_file = inputs[m].storage == io::Storage::kDescriptorRows;
      if (shares_its_file || io::is_npy_name(inputs[m].own_name())) continue;
      member.coordinates = reader.open_set(inputs[m])->coordinates();
      if (member.coordinates.size() == inputs[m].rows) show_coordinates(side, member);
      continue;
    }
    const auto file = reader.read(inputs[m]);
    show_image(file, describer, side, member);
    if (!for_evidence || inputs.size() == 1) continue;
    Description description;
    describer.describe(file, description);
    for (const DescriptorSet& set : description.sets) member.counts.push_back(set.positions.size() / 2);
  }
}

// Decodes the image with the bands and the range that feature extraction uses.
void Depiction::show_image(std::span<const std::byte> file, const Describer& describer, int side, Member& member) {
  io::ImageReading reading = describer.reading();
  if (reading.rgb_bands.empty() && reading.band_count > 0 && reading.band_count != 3) {
    reading.rgb_bands = reading.band_count > 3 ? Indices{1, 2, 3} : Indices{1};
  }
  reading.max_side = side;
  reading.needs_rgb = true;
  const io::Image image = io::decode_image(file, reading);
  member.extent = {cv::Point2d(), cv::Size2d(image.original_size)};
  image.rgb.convertTo(member.picture, CV_8U);
}

// Draws a gray square at each descriptor's coordinates, on a square white page.
void Depiction::show_coordinates(int side, Member& member) {
  constexpr double kMargin = 1.04, kPatchGray = 205;
  const auto [left, right] = std::ranges::minmax(member.coordinates, {}, [](const auto& point) { return point[0]; });
  const auto [top, bottom] = std::ranges::minmax(member.coordinates, {}, [](const auto& point) { return point[1]; });
  const cv::Rect2d bounds(cv::Point2d(left[0], top[1]), cv::Point2d(right[0], bottom[1]));
  member.spacing = spacing_of(member.coordinates, bounds.area());
  const double length = kMargin * (std::max(bounds.width, bounds.height) + member.spacing);
  member.extent = {(bounds.tl() + bounds.br() - cv::Point2d(length, length)) / 2, cv::Size2d(length, length)};
  member.picture = cv::Mat(side, side, CV_8UC3, cv::Scalar::all(UINT8_MAX));
  const cv::Point2d half(member.spacing / 2, member.spacing / 2);
  for (const auto& [x, y] : member.coordinates) {
    const cv::Point2d middle = cv::Point2d(x, y) - member.extent.tl();
    cv::rectangle(member.picture, (middle - half) * (side / length), (middle + half) * (side / length),
                  cv::Scalar::all(kPatchGray), cv::FILLED);
  }
}

bool Depiction::has_picture() const {
  return !std::ranges::all_of(members_, [](const Member& member) { return member.picture.empty(); });
}

cv::Mat Depiction::picture() const {
  std::vector<cv::Mat> pictures;
  std::vector<std::string> names;
  for (const Member& member : members_) {
    if (member.picture.empty() || pictures.size() == kFewMembers) continue;
    pictures.push_back(member.picture);
    names.emplace_back(io::file_name(member.path));
  }
  return pictures.empty() ? cv::Mat() : side_by_side(pictures, names);
}

// Visits the nonzero contributions. `evidence` lists them by feature type, and within a type by member.
void Depiction::for_each_share(const Evidence& evidence, const Visit& visit) const {
  constexpr double kTenths = 10;  // of a pixel
  const bool is_alone = members_.size() == 1;
  Indices seen(members_.size());
  std::size_t next = 0;
  for (const std::size_t type : is_alone ? Indices{0} : evidence.types) {
    for (std::size_t m = 0; m < members_.size(); ++m) {
      const Member& member = members_[m];
      const cv::Rect2d& extent = member.extent;
      const std::size_t end = is_alone ? evidence.shares.size() : next + member.counts.at(type);
      for (; next < std::min(end, evidence.shares.size()); ++next) {
        Share share{.source = member.path, .index = seen[m]++, .share = evidence.shares[next]};
        Spot spot{.share = share.share};
        if (share.share == 0) continue;
        if (!evidence.across.empty()) {
          const float spacing = evidence.spacings[next] * std::sqrt(static_cast<float>(members_.size()));
          spot = {evidence.across[next], evidence.down[next], std::clamp(spacing / 2, kLeastSpreadInImage, kMostSpread),
                  share.share};
          share.x = std::round(kTenths * extent.width * spot.across) / kTenths;
          share.y = std::round(kTenths * extent.height * spot.down) / kTenths;
        } else if (share.index < member.coordinates.size() && !member.picture.empty()) {
          share.x = member.coordinates[share.index][0];
          share.y = member.coordinates[share.index][1];
          spot.across = static_cast<float>((share.x - extent.x) / extent.width);
          spot.down = static_cast<float>((share.y - extent.y) / extent.height);
          spot.spread =
              std::clamp(static_cast<float>(member.spacing / extent.width / 2), kLeastSpreadInSet, kMostSpread);
        }
        visit(m, share, spot);
      }
    }
  }
}

std::vector<cv::Mat> Depiction::heat_maps(std::span<const Evidence> evidence, int side,
                                          std::size_t most_members) const {
  std::vector spots(evidence.size(), std::vector<std::vector<Spot>>(members_.size()));
  std::vector<double> weights(members_.size());
  for (std::size_t e = 0; e < evidence.size(); ++e) {
    for_each_share(evidence[e], [&](std::size_t member, const Share& /*share*/, const Spot& spot) {
      spots[e][member].push_back(spot);
      weights[member] += std::abs(spot.share);
    });
  }
  Indices shown = first_indices(members_.size());
  std::erase_if(shown, [&](std::size_t m) { return members_[m].picture.empty(); });
  if (shown.empty()) return {};
  std::ranges::stable_sort(shown, std::greater(), [&](std::size_t m) { return weights[m]; });
  shown.resize(std::min(shown.size(), most_members));
  std::ranges::sort(shown);

  int longest = 0;
  for (const std::size_t m : shown) longest = std::max({longest, members_[m].picture.cols, members_[m].picture.rows});
  side = std::min(side, std::max(kLeastSide, kMostZoom * longest));

  std::vector<Marked> marked;
  std::vector<std::string> names;
  for (const std::size_t m : shown) names.emplace_back(io::file_name(members_[m].path));
  for (auto& of_members : spots) {
    for (const std::size_t m : shown) marked.push_back({members_[m].picture, std::move(of_members[m])});
  }
  const std::vector<cv::Mat> maps = imk::heat_maps(marked, side);
  std::vector<cv::Mat> sheets;
  for (const Range range : runs_of(maps.size(), shown.size())) {
    sheets.push_back(side_by_side(std::span(maps).subspan(range.first, range.size()), names));
  }
  return sheets;
}

std::vector<Share> Depiction::shares(const Evidence& evidence) const {
  std::vector<Share> all;
  for_each_share(evidence,
                 [&](std::size_t /*member*/, const Share& share, const Spot& /*spot*/) { all.push_back(share); });
  return all;
}

std::string table_of(std::span<const Share> shares) {
  std::string table = "source,index,x,y,share\n";
  for (const Share& row : shares) {
    const std::string place = std::isnan(row.x) ? "," : fmt::format("{:.10g},{:.10g}", row.x, row.y);
    table += fmt::format("{},{},{},{:.6g}\n", io::csv_text(std::string(row.source)), row.index, place, row.share);
  }
  return table;
}

}  // namespace imk
