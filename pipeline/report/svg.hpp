#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace imk {

// Makes any text safe inside XML elements and attributes.
std::string escape_xml(std::string_view text);
// At most `letters` characters, with the middle left out of longer text.
std::string shortened(const std::string& text, std::size_t letters);
std::size_t letter_count(std::string_view text);

struct Point {
  double x = 0, y = 0;
};

// An SVG picture under construction. Coordinates are pixels from the top left corner, and `style` is SVG attributes.
class Drawing {
 public:
  Drawing(double width, double height) : width_(width), height_(height) {}

  void line(Point from, Point to, std::string_view style);
  void polyline(const std::vector<Point>& points, std::string_view style);
  void rectangle(Point corner, Point size, std::string_view style, std::string_view tooltip = "");
  void circle(Point center, double radius, std::string_view style);
  // `at` is on the text's middle line. `anchor` is start, middle or end.
  void text(Point at, std::string_view content, std::string_view anchor = "start", std::string_view style = "");
  // Text that is rotated to read upward.
  void upright_text(Point at, std::string_view content, std::string_view anchor);
  void image(Point corner, Point size, std::string_view type, std::string_view base64, std::string_view style = "");

  // Lays the panels out in rows of `columns`.
  static Drawing grid(const std::vector<Drawing>& panels, std::size_t columns);
  [[nodiscard]] std::string svg() const;

 private:
  double width_, height_;
  std::string body_;
};

// The width of an average letter, in pixels.
constexpr double kLetterWidth = 6.8;

}  // namespace imk
