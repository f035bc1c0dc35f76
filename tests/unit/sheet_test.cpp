#include "io/corpus/sheet.hpp"

#include <rapidcheck.h>

#include <fstream>

#include "io/corpus/label_lists.hpp"
#include "io/corpus/labels.hpp"
#include "io/error.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

io::Entries read(const std::string& text) {
  const TemporaryFolder folder;
  std::ofstream(folder / "sheet.csv", std::ios::binary) << text;
  return io::read_sheet(folder / "sheet.csv", {}, io::SheetUse::kLabels, [](const std::string& /*message*/) {}).rows;
}

std::string refusal(const std::string& text) try {
  read(text);
  return "accepted";
} catch (const io::InputError& error) {
  return error.what();
}

std::string one_of(Random& random, const std::vector<std::string>& choices) {
  return choices[random.below(choices.size())];
}

std::string awkward_text(Random& random) {
  std::string text;
  for (std::size_t count = 1 + random.below(4); count > 0; --count) {
    text += one_of(random, {"a", "007", "b c", ",", ";", "\"", "é", "猫", "1.50", "x\ty", "NAs"});
  }
  return text;
}

TEST(Sheet, ReadsTheSameRowsHoweverASpreadsheetSavedThem) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    const std::string delimiter = one_of(random, {",", ";", "\t"}), end = one_of(random, {"\n", "\r\n", "\r"});
    const auto line = [&](std::vector<std::string> cells) {
      for (auto& cell : cells) {
        const bool quoted = random.below(2) == 0 || cell.find_first_of(delimiter + "\"") != std::string::npos;
        if (quoted) cell = "\"" + io::join(io::split(cell, '"'), "\"\"") + "\"";
        cell.insert(0, one_of(random, {"", " "}));
        cell += one_of(random, {"", "  "});
      }
      return io::join(cells, delimiter) + one_of(random, {"", delimiter}) + end +
             one_of(random, {"", "", end, delimiter + end});
    };
    std::string text =
        one_of(random, {"", "\ufeff"}) + one_of(random, {"", "Survey, 2024; final" + end, "sep=" + delimiter + end});
    text += line({one_of(random, {"label", "Label", "LABEL"}), "notes", one_of(random, {"path", "Path"}), "Group"});
    io::Entries expected(1 + random.below(6));
    for (io::Entry& entry : expected) {
      // Blanks that start in the first row cannot be merged cells.
      const bool blank = &entry == expected.data() || random.below(5) == 0;
      entry = {.path = awkward_text(random) + ".jpg",
               .label = blank ? "" : awkward_text(random),
               .group = awkward_text(random)};
      text += line({entry.label, one_of(random, {"", "two\nlines, even"}) + ";\t", entry.path, entry.group});
    }
    io::Entries found = read(text);
    for (io::Entry& entry : found) entry.line = 0;
    RC_ASSERT(pack(found) == pack(expected));
  }));
}

TEST(Sheet, OurOwnCellsComeBackAsTheyWereAndNeverStartAFormula) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    const std::string label = one_of(random, {"", "=", "+", "-", "@", "'", "'=", "''-"}) + awkward_text(random);
    const std::string cell = io::csv_text(label);
    RC_ASSERT(std::string("=+-@").find(cell[cell[0] == '"' ? 1 : 0]) == std::string::npos);
    RC_ASSERT(read("path,label\na.jpg," + cell + "\n").at(0).label == label);
  }));
}

TEST(Sheet, ANoBreakSpaceInALabelIsASpace) {
  EXPECT_EQ(read("path,label\na.jpg,oat\u00a0milk\n").at(0).label, "oat milk");
}

TEST(Sheet, AnyBytesAreReadOrRefusedByName) {
  EXPECT_TRUE(rc::check([](const std::string& noise) {
    const std::string outcome = refusal("path,label,fold\n" + noise);
    RC_ASSERT(outcome == "accepted" || outcome.find("sheet.csv, line ") != std::string::npos);
  }));
}

TEST(Sheet, AnAmbiguousFileIsRefusedWithItsLine) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"path,label\r\n\r\na.jpg,milk, whole\r\n", "line 3: 3 cells"},
           {"path,label\na.jpg,\"milk\nb.jpg,tea\n", "line 2: a quote is never closed"},
           {"path,label\na.jpg,\"milk\nb.jpg,tea\"\n", "line 2: a cell runs over several lines"},
           {"title\npath,label,Label\n", "line 2: two columns"},
           {"path,label,split\na.jpg,x,train\nb.jpg,x,tset\n", "line 3: split 'tset'"},
           {"path,label,fold\na.jpg,x,1.5\n", "line 2: fold '1.5'"},
           {"path,label\n,x\n", "line 2: the path is blank"},
           {"path;species\na.jpg;x\n", "--label-column"},
           {"path,label\na.jpg,caf\xe9\n", "line 2: not UTF-8"}}) {
    EXPECT_NE(refusal(text).find(message), std::string::npos) << refusal(text);
  }
}

TEST(LabelLists, AreReadAsPeopleWriteThem) {
  for (const char* cell :
       {"sea|sunset", " sunset | sea |", "sea|sunset|sea", R"(["sunset", "sea"])", "['sea', 'sunset']"}) {
    EXPECT_EQ(io::as_label_list(cell), "sea|sunset") << cell;
  }
  EXPECT_EQ(io::as_label_list("[]"), io::kNoLabels);
  EXPECT_EQ(io::joined_lists("b", "c|a"), "a|b|c");
  EXPECT_EQ(io::labels_from_flags({"a", "b", "c"}, {"1,0", "0", "TRUE"}, /*several_labels=*/true), "a|c");
  EXPECT_EQ(io::labels_from_flags({"a", "b"}, {"0", ""}, /*several_labels=*/true), io::kNoLabels);
  EXPECT_EQ(io::labels_from_flags({"a", "b"}, {"", ""}, /*several_labels=*/true), "");
  EXPECT_THROW(io::labels_from_flags({"a"}, {"2"}, /*several_labels=*/true), std::invalid_argument);
}

}  // namespace
}  // namespace imk
