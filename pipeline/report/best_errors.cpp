#include "pipeline/report/best_errors.hpp"

#include <fmt/format.h>

#include <map>

#include "io/text/csv.hpp"
#include "io/text/text.hpp"

namespace imk {
namespace {

std::string escape_latex(const std::string& text) {
  const std::map<char, const char*> words{{'\\', "textbackslash"}, {'~', "textasciitilde"}, {'^', "textasciicircum"},
                                          {'<', "textless"},       {'>', "textgreater"},    {'|', "textbar"}};
  std::string escaped;
  for (const char letter : text) {
    if (words.contains(letter)) {
      escaped += fmt::format("\\{}{{}}", words.at(letter));
    } else {
      escaped +=
          fmt::format("{}{}", std::string_view("&%$#_{}").find(letter) == std::string_view::npos ? "" : "\\", letter);
    }
  }
  return escaped;
}

}  // namespace

BestErrors::BestErrors(const SweepTable& table) {
  for (const auto& name : table.classes) rows.push_back({name});
  rows.push_back({"mean"});
  const auto percent = [](double rate) { return fmt::format("{:.2f}", 100 * rate); };
  for (const SweepSetting* setting : table.largest()) {
    kernels.push_back(setting->name());
    for (std::size_t c = 0; c < table.classes.size(); ++c) {
      const SweepRow& best = setting->best(c);
      rows[c].insert(rows[c].end(), {percent(best.error), fmt::format("{:g}", best.sigma),
                                     fmt::format("{:g}", best.cost), percent(best.nested_error)});
    }
    rows.back().insert(rows.back().end(), {percent(setting->mean_of_best(&SweepRow::error)), "", "",
                                           percent(setting->mean_of_best(&SweepRow::nested_error))});
  }
}

std::string BestErrors::latex() const {
  std::string alignment = "l", names, headings;
  for (const auto& kernel : kernels) {
    alignment += "|rrrr";
    names += fmt::format(" & \\multicolumn{{4}}{{c}}{{{}}}", escape_latex(kernel));
    headings += R"( & best (\%) & $\sigma$ & $C$ & nested (\%))";
  }
  std::string text = fmt::format(
      "% best: sigma and C chosen on the test folds; nested: inside the training folds\n"
      "\\begin{{tabular}}{{{}}}\n\\hline\n{} \\\\\nclass{} \\\\\n\\hline\n",
      alignment, names, headings);
  for (std::vector<std::string> row : rows) {
    row[0] = "{" + escape_latex(row[0]) + "}";  // braces keep a leading [ or * from joining the \\ before it
    text += io::join(row, " & ") + " \\\\\n";
  }
  return text + "\\hline\n\\end{tabular}\n";
}

std::string BestErrors::csv() const {
  std::string text = "class,setting,best_error_percent,sigma,cost,nested_error_percent\n";
  for (const auto& row : rows) {
    for (std::size_t k = 0; k < kernels.size(); ++k) {
      text += fmt::format("{},{},{}\n", io::csv_text(row[0]), io::csv_text(kernels[k]),
                          io::join({row.data() + 1 + 4 * k, row.data() + 5 + 4 * k}, ","));
    }
  }
  return text;
}

}  // namespace imk
