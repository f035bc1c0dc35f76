#include "pipeline/report/results_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "io/store/joint_file.hpp"

namespace imk {
namespace {

constexpr std::string_view kField = "confusion", kNull = "null";
// Depths in the JSON: the document is 0, the list of folds 1, a fold 2, its matrix 3, a row 4 and a cell 5.
constexpr int kFieldDepth = 3, kRowDepth = 4, kCellDepth = 5;

}  // namespace

void write_results_file(const io::Path& path, const io::Json& fields, const std::vector<Confusion>& folds) {
  const std::string text = io::json_text(fields);
  // This text cannot occur inside a JSON string, where its quotes would be escaped.
  const std::string gap = fmt::format("\"{}\": {}", kField, kNull);
  io::write_joint_text(mpi::self(), path, /*header=*/"", [&](const io::TakeText& add) {
    std::size_t written = 0;
    for (const Confusion& confusion : folds) {
      const std::size_t end = text.find(gap, written) + gap.size();
      add(text.substr(written, end - kNull.size() - written) + "[");
      for (std::size_t label = 0; label < confusion.classes(); ++label) {
        add(fmt::format("{}\n        [{}]", label == 0 ? "" : ",", fmt::join(confusion.row(label), ",")));
      }
      add("\n      ]");
      written = end;
    }
    add(text.substr(written));
  });
}

Results read_results_if_sound(const io::Path& path) {
  using Event = io::Json::parse_event_t;
  std::vector<std::array<std::size_t, 3>> cells;  // row, column and count
  bool in_matrix = false;
  std::size_t row = 0, column = 0;
  // Collects the nonzero cells while parsing, and drops the matrices' rows from the parsed document.
  const auto keeps = [&](int depth, Event event, const io::Json& parsed) {
    if (event == Event::key && depth <= kFieldDepth) {
      in_matrix = depth == kFieldDepth && parsed == kField;
      row = 0;
    }
    if (!in_matrix || depth < kRowDepth) return true;
    if (event == Event::array_start) return true;
    if (depth == kCellDepth && parsed.is_number_unsigned() && parsed != 0) cells.push_back({row, column, parsed});
    row += event == Event::array_end ? 1 : 0;
    column = event == Event::array_end ? 0 : column + 1;
    return false;
  };
  Results results{io::read_json_if_sound(path, keeps)};
  if (results.fields.is_null()) return results;
  const std::size_t classes = results.fields["classes"].size();
  results.confusion = Confusion(classes);
  for (const auto& [label, predicted, count] : cells) {
    if (std::max(label, predicted) >= classes) return {};
    results.confusion.add(label, predicted, count);
  }
  return results;
}

Results read_results(const io::Path& path) {
  Results results = read_results_if_sound(path);
  if (results.fields.is_null()) io::fail_to_read_json(path);
  return results;
}

}  // namespace imk
