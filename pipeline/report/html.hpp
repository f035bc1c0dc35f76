#pragma once

#include <fmt/format.h>

#include "io/text/json.hpp"
#include "pipeline/report/figure.hpp"

namespace imk {

// Finished markup. Anything else that enters a page is escaped on the way.
struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

inline std::string to_markup(const Html& part) { return part.markup; }
inline std::string to_markup(const Drawing& drawing) { return drawing.svg(); }
inline std::string to_markup(const io::Json& value) {
  return escape_xml(value.is_string() ? value.get<std::string>() : value.dump());
}

// Fills the {} of `pattern` with the parts.
template <class... Parts>
Html html(const char* pattern, const Parts&... parts) {
  return {fmt::format(fmt::runtime(pattern), to_markup(parts)...)};
}

inline std::string percent(double rate) { return fmt::format("{:.1f}%", 100 * rate); }

// A table row of `tag` cells.
inline Html html_row(const char* tag, const io::Json& cells) {
  Html row;
  for (const io::Json& cell : cells) row += html("<{0}>{1}</{0}>", tag, cell);
  return html("<tr>{}</tr>\n", row);
}

// Saves the figures in `folder`, and returns their markup.
inline Html saved_figures(const std::vector<Figure>& figures, const io::Path& folder) {
  Html all;
  for (const Figure& figure : figures) {
    figure.save(folder);
    all += html(R"(<figure id="{}"><h3>{}</h3><figcaption>{}</figcaption>{}</figure>)", figure.name, figure.title,
                figure.caption, figure.drawing);
  }
  return all;
}

}  // namespace imk
