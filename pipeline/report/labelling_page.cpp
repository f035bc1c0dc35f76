#include "pipeline/report/labelling_page.hpp"

#include <fmt/format.h>

#include "io/hash.hpp"
#include "io/text/csv.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"

namespace imk {
namespace {

constexpr const char* kLabellingMarkup =
#include "labelling.html.inc"
    ;
constexpr const char* kLabellingScript =
#include "labelling.js.inc"
    ;

// A cell cannot hold a line break, and a sheet's reader takes the printable form for the path.
std::string path_cell(const PickedImage& image) { return io::printable(image.path); }

std::string probability_cell(const PickedImage& image) {
  return std::isnan(image.probability) ? "" : fmt::format("{:.6f}", image.probability);
}

}  // namespace

std::string picks_table(const Picks& picks) {
  std::string table = "path,label,proposed,probability\n";
  for (const PickedImage& image : picks.images) {
    table += fmt::format("{},,{},{}\n", io::csv_text(path_cell(image)), io::csv_text(image.proposed),
                         probability_cell(image));
  }
  return table;
}

std::string labelling_page(const Picks& picks, const io::Path& sheet) {
  io::Json images = io::Json::array();
  io::Key identity;
  for (const PickedImage& image : picks.images) {
    images.push_back({{"path", path_cell(image)},
                      {"hash", fmt::format("x{:016x}", image.content)},
                      {"proposed", image.proposed},
                      {"probability", probability_cell(image)},
                      {"jpeg", image.jpeg}});
    identity = identity.with(image.path, image.content);
  }
  const io::Json data{
      {"sheet", io::as_utf8(sheet.filename())}, {"identity", identity.hex()},    {"classes", picks.classes},
      {"severalLabels", picks.several_labels},  {"isAudit", picks.are_an_audit}, {"images", std::move(images)}};
  // No name can end the script's element, since JSON has another way to write its opening bracket.
  const std::string json = io::join(io::split(io::json_text(data, /*indent=*/-1), '<'), "\\u003c");
  return fmt::format(
      "{}<script id=\"picks\" type=\"application/json\">{}</script>\n<script>\n{}</script>\n</body>\n</html>\n",
      kLabellingMarkup, json, kLabellingScript);
}

}  // namespace imk
