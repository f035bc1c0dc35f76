#include "pipeline/report/image_section.hpp"

#include <algorithm>

namespace imk {
namespace {

Html picture_of(const io::Json& item) {
  return item.contains("jpeg") ? html(R"(<img alt="" src="data:image/jpeg;base64,{}">)", item["jpeg"]) : Html();
}

Html labels_of(const io::Json& text) {
  return text.get<std::string>().empty() ? html("nothing") : html("<b>{}</b>", text);
}

std::string share(double value) { return fmt::format("{:+.2f}", value); }

// Lists the descriptors with the largest contributions, for the set or bag at `path`.
Html strongest_of(const io::Json& item, const io::Json& path) {
  Html lines;
  for (const io::Json& row : item.value("strongest", io::Json::array())) {
    const std::string source = row["source"] == path ? "" : " of " + row["source"].get<std::string>();
    const std::string place =
        row.contains("x") ? fmt::format(" at {:.8g}, {:.8g}", row["x"].get<double>(), row["y"].get<double>()) : "";
    lines += html("<br><small>{}: row {}{}{}</small>", fmt::format("{:+.2g}", row["share"].get<double>()), row["index"],
                  source, place);
  }
  return lines;
}

Html evidence_of(const io::Json& item, const io::Json& path) {
  const double points = item["points"], pooled = item["pooled"], bias = item["bias"];
  const std::string drawn = item["has_place"].get<bool>()
                                ? (item.contains("jpeg") ? "drawn " : "of its rows ") + share(points)
                                : "no kernel in use has places to draw";
  const Html sums = item["absent"] ? html("<br><small>it had no training image</small>")
                                   : html(": {}<br><small>{}, without a place {}, bias {}</small>",
                                          share(points + pooled + bias), drawn, share(pooled), share(bias));
  return html("<div>{}{} class <b>{}</b>{}{}</div>", picture_of(item), item["own"] ? "true" : "predicted",
              item["class"], sums, strongest_of(item, path));
}

Html mistake_of(const io::Json& item) {
  const Html verdict =
      item["label"] == item["predicted"] ? html("right") : html("taken for {}", labels_of(item["predicted"]));
  Html row = html("<div>{}is {}<br>{}, {} sure<br><small>{}</small></div>", picture_of(item), labels_of(item["label"]),
                  verdict, percent(item["probability"]), item["path"]);
  for (const io::Json& evidence : item["evidence"]) row += evidence_of(evidence, item["path"]);
  if (item.contains("similar")) {
    const io::Json& similar = item["similar"];
    row +=
        html(R"(<div class="last">{}most similar, at {}: {}<br><small>{}</small></div>)", picture_of(similar),
             fmt::format("{:.2f}", similar["similarity"].get<double>()), labels_of(similar["label"]), similar["path"]);
  }
  return html("<div class=\"pictures mistake\">{}</div>\n", row);
}

// A sample image, with the points that a center selected in white and the other points in black.
Drawing draw_points(const io::Json& sample) {
  const double width = sample["width"], height = sample["height"], zoom = 300 / std::max(width, height);
  Drawing drawing(width * zoom, height * zoom);
  drawing.image({0, 0}, {width * zoom, height * zoom}, "jpeg", sample["jpeg"].get<std::string>());
  const double radius = sample["points"].size() > 600 ? 1.3 : 2.3;
  for (const io::Json& point : sample["points"]) {
    drawing.circle({point[0].get<double>() * width * zoom, point[1].get<double>() * height * zoom}, radius,
                   point[2] ? R"(fill="#fff" stroke="#000")" : R"(fill="#000" stroke="#fff" stroke-width=".6")");
  }
  return drawing;
}

// Fills `pattern` with `part`. An empty part gives nothing at all.
Html unless_empty(const char* pattern, const Html& part) { return part.markup.empty() ? part : html(pattern, part); }

}  // namespace

Html copy_pictures(const io::Json& details) {
  Html groups;
  for (const io::Json& group : details["copies"]) {
    Html pictures;
    for (const io::Json& item : group["images"]) pictures += picture_of(item);
    groups += html("<div><span>{}</span>copy group {}: <b>{}</b> images<br><small>{}</small></div>\n", pictures,
                   group["group"], group["size"], group["images"][0]["path"]);
  }
  return unless_empty(R"(<h3>The largest groups of copies</h3>
<p class="note">A few images of each. images.csv has every image's copy_group.</p>
<div class="pictures large copies">{}</div>
)",
                      groups);
}

Html mistake_pictures(const io::Json& details) {
  Html mistakes, suspects;
  for (const io::Json& item : details["mistakes"]) mistakes += mistake_of(item);
  for (const io::Json& item : details["suspects"]) {
    suspects +=
        html("<div>{}labelled {}, {} likely<br>looks like {}<br><small>{}</small></div>\n", picture_of(item),
             labels_of(item["label"]), percent(item["label_probability"]), labels_of(item["predicted"]), item["path"]);
  }
  if (mistakes.markup.empty()) return html("<p>There are none.</p>");
  return html(R"(<h3>Labels to check</h3>
<p class="note">Those that a model which never saw the image finds least likely, with one image for each group.
suspects.csv ranks them all.</p>
<div class="pictures">{}</div>
<h3>The worst mistakes</h3>
<p class="note">One for each group, with its evidence for the true and the predicted class, orange for and blue against,
and with the most similar training image among the support vectors. A decision value is the sum of what is drawn, of what
has no place because it concerns the whole image, and of the bias.</p>{}
)",
              suspects, mistakes);
}

Html example_pictures(const io::Json& details) {
  Html examples;
  for (const io::Json& item : details.value("examples", io::Json::array())) examples += mistake_of(item);
  return unless_empty(R"(<h3>What mattered where it was right</h3>
<p class="note">The surest held-out example of each class, with the rows that speak most for it, counted from 0.
imk predict --explain gives every row's share.</p>{}
)",
                      examples);
}

Html point_pictures(const io::Json& details) {
  Html samples;
  for (const io::Json& item : details["samples"]) {
    const auto selected =
        std::count_if(item["points"].begin(), item["points"].end(), [](const auto& p) { return p[2] == true; });
    samples += html("<div>{}<b>{}</b>: {} of {} selected<br><small>{}</small></div>\n", draw_points(item),
                    item["label"], selected, item["points"].size(), item["path"]);
  }
  return unless_empty(R"(<h3>Detected and selected points</h3>
<p class="note">The first feature type, on held-out images of fold 0. A center selected the white points, and none the black.</p>
<div class="pictures large">{}</div>
)",
                      samples);
}

Html skipped_files(const io::Json& details) {
  Html rows;
  for (const io::Json& item : details["skipped"])
    rows += html_row("td", io::Json::array({item["path"], item["reason"]}));
  return unless_empty(R"(<h3>Skipped files</h3><table class="text">{}</table>
<p class="note">images.csv lists every input with its status.</p>
)",
                      rows);
}

}  // namespace imk
