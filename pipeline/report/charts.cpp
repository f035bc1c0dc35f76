#include "pipeline/report/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>
#include <tuple>

namespace imk {
namespace {

constexpr const char* kGridLine = R"(stroke="#ddd")";
constexpr const char* kBold = R"(font-weight="bold")";
constexpr std::size_t kLabelLetters = 32;
constexpr double kRowHeight = 16;

// kDecades and kAtValues make a scale logarithmic. With too many values, kAtValues falls back to decades.
enum class Ticks { kRound, kDecades, kAtValues };

// Maps values to pixels, and picks round ticks.
class Scale {
 public:
  Scale(const std::set<double>& values, Ticks kind, double first_pixel, double last_pixel)
      : logarithmic_(kind != Ticks::kRound), first_(first_pixel), last_(last_pixel) {
    const double low = values.empty() ? 1 : warp(*values.begin());
    const double high = std::max(values.empty() ? 1 : warp(*values.rbegin()), low + 1e-9);
    if (kind == Ticks::kAtValues && values.size() <= 12) {
      ticks.assign(values.begin(), values.end());
      low_ = low - 0.03 * (high - low);
      high_ = high + 0.03 * (high - low);
      return;
    }
    const double rough = high - low > 1e-8 ? (high - low) / 5 : 0.2;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double round = decade * (rough > 5 * decade ? 10 : (rough > 2 * decade ? 5 : 2));
    const double step = logarithmic_ ? std::max(1.0, round) : round;
    low_ = step * std::floor(low / step + 1e-9);
    high_ = std::max(low_ + step, step * std::ceil(high / step - 1e-9));
    for (int i = 0; low_ + i * step <= high_ + step / 2; ++i) {
      const double tick = step * std::round(low_ / step + i) + 0.0;
      ticks.push_back(logarithmic_ ? std::pow(10, tick) : tick);
    }
  }

  double operator()(double value) const { return first_ + (last_ - first_) * (warp(value) - low_) / (high_ - low_); }

  std::vector<double> ticks;

 private:
  [[nodiscard]] double warp(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double first_, last_, low_ = 0, high_ = 1;
};

std::string tick_text(double value) { return fmt::format("{:.5g}", value); }

double label_width(const std::vector<std::string>& labels) {
  double longest = 0;
  for (const auto& label : labels) {
    const std::string shown = shortened(label, kLabelLetters);
    // Capitals are wider, and so are most letters that take several bytes.
    const auto wide = std::count_if(shown.begin(), shown.end(),
                                    [](unsigned char byte) { return std::isupper(byte) != 0 || byte > 127; });
    longest = std::max(longest, static_cast<double>(letter_count(shown)) + 0.3 * static_cast<double>(wide));
  }
  return 16 + kLetterWidth * longest;
}

void draw_series(Drawing& drawing, std::size_t number, const std::vector<Point>& points,
                 const std::vector<Point>& marked) {
  constexpr std::array kColors{"#000", "#0072b2", "#d55e00", "#009e73", "#8e4585", "#777", "#b8860b"};
  constexpr std::array kDashes{"none", "7 3", "2 3", "9 3 2 3", "4 4"};
  constexpr std::array kCorners{12, 4, 3};
  const char* color = kColors.at(number % kColors.size());
  drawing.polyline(points, fmt::format(R"(stroke="{}" stroke-width="1.6" stroke-dasharray="{}")", color,
                                       kDashes.at(number % kDashes.size())));
  const int corners = kCorners.at(number % kCorners.size());
  for (const Point center : marked) {
    std::vector<Point> outline;
    for (int i = 0; i <= corners; ++i) {
      const double angle = 2 * std::numbers::pi * i / corners, radius = corners > 4 ? 3.2 : 4.4;
      outline.push_back({center.x + radius * std::sin(angle), center.y - radius * std::cos(angle)});
    }
    drawing.polyline(
        outline, fmt::format(R"(stroke="{}" fill="{}")", color, number / kCorners.size() % 2 == 0 ? color : "#fff"));
  }
}

// The frame of a chart that has a row for each label.
class Rows {
 public:
  Rows(const std::vector<std::string>& labels, double plot_width)
      : left(label_width(labels)),
        bottom(middle(labels.size()) - kRowHeight / 2),
        drawing(left + plot_width, bottom + 8) {
    for (std::size_t r = 0; r < labels.size(); ++r) {
      if (r % 2 == 0) {
        drawing.rectangle({0, middle(r) - kRowHeight / 2}, {left + plot_width, kRowHeight}, R"(fill="#f4f4f4")");
      }
      drawing.text({left - 8, middle(r)}, shortened(labels[r], kLabelLetters), "end");
    }
  }
  static double middle(std::size_t row) { return 50 + kRowHeight * static_cast<double>(row); }
  void axis(const Scale& scale, const std::string& title) {
    drawing.text({scale(scale.ticks[0]), 12}, title, "start", kBold);
    for (const double tick : scale.ticks) {
      drawing.line({scale(tick), middle(0) - kRowHeight / 2}, {scale(tick), bottom},
                   tick == 0 ? R"(stroke="#555")" : kGridLine);
      drawing.text({scale(tick), 32}, tick_text(tick), "middle");
    }
  }

  double left, bottom;
  Drawing drawing;
};

void draw_whisker(double left, double right, double y, Drawing& drawing) {
  constexpr const char* kStyle = R"(stroke="#222")";
  drawing.line({left, y}, {right, y}, kStyle);
  for (const double x : {left, right}) drawing.line({x, y - 3}, {x, y + 3}, kStyle);
}

}  // namespace

Drawing draw(const LineChart& chart) {
  constexpr double kWidth = 470, kLeft = 68, kRight = kWidth - 22, kTop = 32, kBottom = 250;
  const auto drawable = [&](Point p) { return std::isfinite(p.y) && (!chart.log_y || p.y > 0); };
  std::set<double> xs, ys;
  if (chart.from_zero && !chart.log_y) ys.insert(0);
  if (chart.shares) xs = ys = {0, 1};
  for (const Series& series : chart.series) {
    for (const Point point : series.points) {
      xs.insert(point.x);
      if (drawable(point)) ys.insert(point.y);
    }
  }
  const Scale x(xs, chart.log_x ? Ticks::kAtValues : Ticks::kRound, kLeft, kRight);
  const Scale y(ys, chart.log_y ? Ticks::kDecades : Ticks::kRound, kBottom, kTop);
  const double legend = chart.series.size() > 1 ? kRowHeight * static_cast<double>(chart.series.size()) : 0;
  Drawing drawing(kWidth, kBottom + 54 + legend);
  drawing.text({kLeft, 14}, shortened(chart.title, 50), "start", kBold);
  for (const double tick : x.ticks) {
    drawing.line({x(tick), kTop}, {x(tick), kBottom}, kGridLine);
    drawing.text({x(tick), kBottom + 13}, tick_text(tick), "middle");
  }
  for (const double tick : y.ticks) {
    drawing.line({kLeft, y(tick)}, {kRight, y(tick)}, kGridLine);
    drawing.text({kLeft - 6, y(tick)}, tick_text(tick), "end");
  }
  if (chart.diagonal) drawing.line({kLeft, kBottom}, {kRight, kTop}, R"(stroke="#aaa")");
  drawing.polyline({{kLeft, kTop}, {kLeft, kBottom}, {kRight, kBottom}}, R"(stroke="#555")");
  drawing.text({(kLeft + kRight) / 2, kBottom + 32}, chart.x_title, "middle");
  drawing.upright_text({12, (kTop + kBottom) / 2}, chart.y_title, "middle");
  for (std::size_t s = 0; s < chart.series.size(); ++s) {
    std::vector<Point> points;
    for (const Point point : chart.series[s].points) {
      if (drawable(point)) points.push_back({x(point.x), y(point.y)});
    }
    const bool marked = chart.series[s].marks && points.size() <= 16;
    draw_series(drawing, s, points, marked ? points : std::vector<Point>());
    if (legend == 0) continue;
    const double row = kBottom + 54 + kRowHeight * static_cast<double>(s);
    draw_series(drawing, s, {{kLeft, row}, {kLeft + 44, row}}, std::vector(marked ? 1 : 0, Point{kLeft + 22, row}));
    drawing.text({kLeft + 52, row}, shortened(chart.series[s].name, 48));
  }
  return drawing;
}

Drawing draw_bars(const std::vector<std::string>& labels, const std::vector<BarColumn>& columns) {
  const double width = std::min(420.0, 700 / static_cast<double>(columns.size()));
  Rows rows(labels, width * static_cast<double>(columns.size()));
  double left = rows.left;
  for (const BarColumn& column : columns) {
    std::set<double> values(column.values.begin(), column.values.end());
    values.insert(0);
    for (const auto& interval : column.intervals) values.insert(interval.second);
    const Scale x(values, Ticks::kRound, left, left + width - 52);
    rows.axis(x, column.title);
    const bool counts = std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
    for (std::size_t r = 0; r < labels.size(); ++r) {
      const double value = column.values[r];
      rows.drawing.rectangle({left, Rows::middle(r) - 5}, {x(value) - left, 10},
                             column.intervals.empty() ? R"(fill="#3b6a8f")" : R"(fill="#8fb3d1")");
      const auto [low, high] = column.intervals.empty() ? std::pair(value, value) : column.intervals[r];
      if (low < high) draw_whisker(x(low), x(high), Rows::middle(r), rows.drawing);
      const int decimals = value < 1 ? 2 : 1;
      rows.drawing.text({x(high) + 4, Rows::middle(r)},
                        fmt::format("{:.{}f}", value, counts || value >= 100 ? 0 : decimals), "start",
                        R"(font-size="10")");
    }
    left += width;
  }
  return rows.drawing;
}

Drawing draw_boxes(const std::vector<std::string>& labels, const std::vector<std::vector<double>>& filled,
                   const std::vector<std::vector<double>>& hollow, const std::string& title) {
  constexpr double kWidth = 640;
  std::set<double> values{0};
  for (const auto* boxes : {&filled, &hollow}) {
    for (const auto& box : *boxes) values.insert(box.begin(), box.end());
  }
  Rows rows(labels, kWidth);
  const Scale x(values, Ticks::kRound, rows.left + 8, rows.left + kWidth - 20);
  rows.axis(x, title);
  for (const auto& [boxes, fill, shift] : {std::tuple(&hollow, "#fff", 2.5), std::tuple(&filled, "#3b6a8f", -2.5)}) {
    for (std::size_t r = 0; r < labels.size(); ++r) {
      const auto& box = (*boxes)[r];
      if (box.empty()) continue;
      const double y = Rows::middle(r) + shift;
      rows.drawing.line({x(box[0]), y}, {x(box[4]), y}, R"(stroke="#333")");
      rows.drawing.rectangle({x(box[1]), y - 3.5}, {x(box[3]) - x(box[1]), 7},
                             fmt::format(R"(fill="{}" stroke="#333")", fill));
      rows.drawing.line({x(box[2]), y - 4.5}, {x(box[2]), y + 4.5}, R"(stroke="#000" stroke-width="1.5")");
    }
  }
  return rows.drawing;
}

Drawing draw(const HeatMap& map) {
  constexpr double kSmallFont = 9, kLargeFont = 12, kDigitWidth = 0.62;  // a digit's width is in font sizes
  const auto rows = static_cast<double>(map.rows.size()), columns = static_cast<double>(map.columns.size());
  std::size_t letters = 1;  // of the longest value
  for (const auto& row : map.values) {
    for (const std::string& value : row) letters = std::max(letters, value.size());
  }
  const auto width_at = [&](double font_size) { return 3 + kDigitWidth * font_size * static_cast<double>(letters); };
  const double cell = std::max(width_at(kSmallFont), std::clamp(640 / std::max(rows, columns), 12.0, 48.0));
  const double font_size = cell < std::max(20.0, width_at(kLargeFont)) ? kSmallFont : kLargeFont;
  const bool flat = label_width(map.columns) - 16 <= cell;  // column names fit without rotation
  const double left = 22 + label_width(map.rows), bottom = 8 + cell * rows;
  Drawing drawing(left + cell * columns + 10, bottom + 26 + (flat ? 22 : label_width(map.columns)));
  for (std::size_t r = 0; r < map.rows.size(); ++r) {
    const double y = 8 + cell * static_cast<double>(r);
    drawing.text({left - 6, y + cell / 2}, shortened(map.rows[r], kLabelLetters), "end");
    for (std::size_t c = 0; c < map.columns.size(); ++c) {
      const double x = left + cell * static_cast<double>(c), shade = map.shades[r][c];
      if (map.values[r][c] == "0") continue;
      drawing.rectangle({x, y}, {cell, cell},
                        fmt::format(R"svg(fill="rgb({:.0f},{:.0f},{:.0f})")svg", 255 - 245 * shade, 255 - 205 * shade,
                                    255 - 160 * shade),
                        fmt::format("{}, {}: {}", map.rows[r], map.columns[c], map.values[r][c]));
      drawing.text({x + cell / 2, y + cell / 2}, map.values[r][c], "middle",
                   fmt::format(R"(font-size="{}" fill="{}")", font_size, shade > 0.55 ? "#fff" : "#000"));
    }
  }
  for (std::size_t c = 0; c < map.columns.size(); ++c) {
    const double x = left + cell * (static_cast<double>(c) + 0.5);
    if (flat) {
      drawing.text({x, bottom + 12}, map.columns[c], "middle");
    } else {
      drawing.upright_text({x, bottom + 6}, shortened(map.columns[c], kLabelLetters), "end");
    }
  }
  drawing.rectangle({left, 8}, {cell * columns, cell * rows}, R"(fill="none" stroke="#555")");
  drawing.upright_text({10, 8 + cell * rows / 2}, map.row_title, "middle");
  drawing.text({left + cell * columns / 2, bottom + 12 + (flat ? 22 : label_width(map.columns))}, map.column_title,
               "middle");
  return drawing;
}

}  // namespace imk
