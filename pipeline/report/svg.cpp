#include "pipeline/report/svg.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/text.hpp"

namespace imk {
namespace {

bool starts_letter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; }

}  // namespace

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char byte : io::as_utf8(std::string(text))) {
    if (std::string_view("<>&\"'").find(byte) != std::string_view::npos) {
      escaped += fmt::format("&#{};", static_cast<int>(byte));
    } else {
      const bool is_control = static_cast<unsigned char>(byte) < ' ' && byte != '\n';  // XML cannot hold most of them
      escaped += is_control ? ' ' : byte;
    }
  }
  return escaped;
}

std::size_t letter_count(std::string_view text) {
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), starts_letter));
}

std::string shortened(const std::string& text, std::size_t letters) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (starts_letter(text[i])) starts.push_back(i);
  }
  if (starts.size() <= letters) return text;
  return text.substr(0, starts[letters / 2]) + "…" + text.substr(starts[starts.size() - (letters - 1) / 2]);
}

void Drawing::line(Point from, Point to, std::string_view style) { polyline({from, to}, style); }

void Drawing::polyline(const std::vector<Point>& points, std::string_view style) {
  body_ += R"(<polyline points=")";
  for (const Point point : points) body_ += fmt::format("{:.1f},{:.1f} ", point.x, point.y);
  body_ += fmt::format(R"(" {}{}/>)", style, style.find("fill=") == std::string_view::npos ? R"( fill="none")" : "");
}

void Drawing::rectangle(Point corner, Point size, std::string_view style, std::string_view tooltip) {
  body_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" {}>{}</rect>)", corner.x, corner.y,
                       size.x, size.y, style, tooltip.empty() ? "" : "<title>" + escape_xml(tooltip) + "</title>");
}

void Drawing::circle(Point center, double radius, std::string_view style) {
  body_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}" {}/>)", center.x, center.y, radius, style);
}

void Drawing::text(Point at, std::string_view content, std::string_view anchor, std::string_view style) {
  body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" dy=".35em" text-anchor="{}" {}>{}</text>)", at.x, at.y, anchor,
                       style, escape_xml(content));
}

void Drawing::upright_text(Point at, std::string_view content, std::string_view anchor) {
  text(at, content, anchor, fmt::format(R"svg(transform="rotate(-90 {:.1f} {:.1f})")svg", at.x, at.y));
}

void Drawing::image(Point corner, Point size, std::string_view type, std::string_view base64, std::string_view style) {
  body_ +=
      fmt::format(R"(<image x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" {} href="data:image/{};base64,{}"/>)",
                  corner.x, corner.y, size.x, size.y, style, type, escape_xml(base64));
}

Drawing Drawing::grid(const std::vector<Drawing>& panels, std::size_t columns) {
  Drawing all(0, 0);
  Point corner;
  for (std::size_t i = 0; i < panels.size(); ++i) {
    if (i % columns == 0) corner = {0, all.height_};
    all.body_ +=
        fmt::format(R"svg(<g transform="translate({:.0f} {:.0f})">{}</g>)svg", corner.x, corner.y, panels[i].body_);
    corner.x += panels[i].width_;
    all.width_ = std::max(all.width_, corner.x);
    all.height_ = std::max(all.height_, corner.y + panels[i].height_);
  }
  return all;
}

std::string Drawing::svg() const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" )"
      R"(font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="#fff"/>{2}</svg>)",
      width_, height_, body_);
}

}  // namespace imk
