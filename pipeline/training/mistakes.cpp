#include "pipeline/training/mistakes.hpp"

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/rows/decide.hpp"
#include "pipeline/runtime/stored_record.hpp"

namespace imk {

void describe(io::Like<Mistake> auto& record, const auto& member) {
  member("row", record.row);
  member("label_probability", record.label_probability);
  member("classes", record.classes);
  member("evidence", record.evidence);
  member("similar", record.similar);
  member("similarity", record.similarity);
  member("is_right", record.is_right, io::Since{4});
}

namespace {

constexpr int kRevision = 4;

// Collective. They have no evidence yet.
std::vector<Mistake> choose(const Fit& fit, const SpreadRows& decisions, const Calibration& calibration) {
  const Job& job = fit.workspace().job;
  const auto labels_of = [&](std::size_t r) {
    return fit.workspace().dataset.labels.of(fit.test()[decisions.first + r]);
  };
  std::vector<io::Keyed<std::pair<double, std::size_t>>> doubts;
  for (std::size_t r = 0; r < decisions.local.rows; ++r) {
    const auto values = decisions.local.row(r);
    if (same_labels(labels_of(r), calibration.chosen(values))) continue;
    if (!fit.workspace().dataset.is_learnable(fit.test()[decisions.first + r])) continue;
    const std::uint64_t unit = fit.workspace().dataset.copies.kin[fit.test()[decisions.first + r]];
    doubts.push_back({unit, {calibration.probability_of(labels_of(r), values), decisions.first + r}});
  }
  std::vector<Mistake> mistakes;
  for (const auto& [probability, row] : io::least_of_different_keys(job, std::move(doubts), kWorstMistakes)) {
    if (row < decisions.first || row >= decisions.first + decisions.local.rows) continue;
    const Labels labels = labels_of(row - decisions.first);
    const auto values = decisions.local.row(row - decisions.first);
    const std::vector<int> predicted = calibration.chosen(values);
    Mistake& mistake = mistakes.emplace_back(Mistake{row, probability});
    const auto lower = [&](int a, int b) { return values[a] < values[b]; };
    const std::vector<int> missed = labels_beyond(labels, predicted), spurious = labels_beyond(predicted, labels);
    if (!missed.empty()) mistake.classes.push_back(*std::min_element(missed.begin(), missed.end(), lower));
    if (!spurious.empty()) mistake.classes.push_back(*std::max_element(spurious.begin(), spurious.end(), lower));
    mistake.evidence.resize(mistake.classes.size());
  }
  mistakes = job.pool(std::move(mistakes));
  std::ranges::stable_sort(mistakes, {}, &Mistake::label_probability);
  return mistakes;
}

// Collective. They have no evidence yet.
std::vector<Mistake> surest_examples(const Fit& fit, const SpreadRows& decisions, const Calibration& calibration) {
  std::vector<io::Keyed<std::tuple<double, std::size_t, std::size_t>>> turns;  // by class
  for (std::size_t r = 0; r < decisions.local.rows; ++r) {
    const Labels labels = fit.workspace().dataset.labels.of(fit.test()[decisions.first + r]);
    const auto values = decisions.local.row(r);
    if (labels.empty() || !same_labels(labels, calibration.chosen(values))) continue;
    const auto label = static_cast<std::size_t>(labels[0]);
    turns.push_back({label, {-calibration.probability_of(labels, values), decisions.first + r, label}});
  }
  std::vector<Mistake> examples;
  for (const auto& [minus_probability, row, label] :
       io::least_of_different_keys(fit.workspace().job, std::move(turns), kSurestExamples)) {
    examples.push_back({.row = row,
                        .label_probability = -minus_probability,
                        .classes = {label},
                        .evidence = {Evidence()},
                        .is_right = true});
  }
  return examples;
}

// What one center set has to say about one mistake.
struct Question {
  std::size_t mistake = 0;
  Indices sides;        // positions in the mistake's classes
  Matrix coefficients;  // support x sides
  std::vector<float> biases;
  std::vector<Matrix> linear;  // for each term, sides x an item; or none

  static auto fields(auto& self) {
    return std::tie(self.mistake, self.sides, self.coefficients, self.biases, self.linear);
  }
};

// For the first rank.
std::vector<Question> questions_for(const Machines& machines, const std::vector<Mistake>& mistakes) {
  std::vector<Question> questions;
  for (std::size_t m = 0; m < mistakes.size(); ++m) {
    Question question{m};
    Indices rows;
    for (std::size_t side = 0; side < mistakes[m].classes.size(); ++side) {
      const std::size_t label = mistakes[m].classes[side];
      if (!std::binary_search(machines.classes.begin(), machines.classes.end(), label)) continue;
      question.sides.push_back(side);
      rows.push_back(place_in(machines.classes, label));
    }
    if (rows.empty()) continue;
    question.biases = pick(machines.biases, rows);
    for (const Matrix& weights : machines.linear) question.linear.push_back(rows_of(weights, rows));
    question.coefficients = Matrix(machines.support.size(), rows.size());
    for (std::size_t s = 0; s < machines.support.size(); ++s) {
      for (std::size_t c = 0; c < rows.size(); ++c)
        question.coefficients.at(s)[c] = machines.coefficients.at(rows[c], s);
    }
    questions.push_back(std::move(question));
  }
  return questions;
}

// Collective. A rank answers the questions about its own mistakes, while the support passes by.
void answer(Fit& fit, std::size_t set, const Indices& own_mistakes, std::vector<Mistake>& mistakes) {
  const Workspace& workspace = fit.workspace();
  const Job& job = workspace.job;
  const Machines& machines = fit.machines()[set];
  std::vector<Question> questions = job.world.is_root() ? questions_for(machines, mistakes) : std::vector<Question>();
  Indices reach = machines.reach;
  job.share(questions, reach);
  if (questions.empty()) return;
  std::erase_if(questions, [&](const Question& q) { return std::ranges::count(own_mistakes, q.mistake) == 0; });

  const KernelTerms terms = fit.tuning().terms(set);
  const Encoder& encoder = fit.source(set).encoder();
  std::vector<EvidenceSums> sums;
  std::vector<float> own_values;
  const auto read_image_of = [&](const Question& question, const auto& visit) {
    workspace.store.read(Indices{fit.test()[mistakes[question.mistake].row]}, Indices{0}, visit);
  };
  for (const Question& question : questions) {
    read_image_of(question, [&](std::size_t /*position*/, const StoredImage& stored) {
      sums.emplace_back(encoder, workspace.store.describer().types(), terms, stored, question.sides.size());
      EncodedBatch own(encoder, terms);
      own.add(stored);
      own_values.push_back(encoder.self_value(terms, own.views, 0));
    });
    for (std::size_t t = 0; t < question.linear.size(); ++t) {
      for (std::size_t c = 0; c < question.sides.size(); ++c) sums.back().add_linear(t, c, question.linear[t].row(c));
    }
  }

  const Indices support = support_images(job, fit.train(), machines);
  fit.source(set).in_pieces(
      support, stretches_of(support.size(), reach, terms), [&](const Stretch& stretch, const Encoded& items) {
        const Range piece = stretch.support;
        const bool constant =
            encoder.kernel().kind == KernelKind::kIntermediate && encoder.kernel().local == LocalKernel::kGaussian;
        parallel_for(questions.size(), [&](std::size_t q) {
          Mistake& mistake = mistakes[questions[q].mistake];
          for (std::size_t s = 0; s < piece.size(); ++s) {
            const auto item_of = [&](std::size_t f) { return items.features[f][s]; };
            const double value = sums[q].add(stretch.terms, item_of, questions[q].coefficients.row(piece.first + s));
            stop_if_asked();
            if (stretch.terms.size() < terms.size()) continue;
            const double cosine =
                similarity(value, own_values[q], constant ? own_values[q] : encoder.self_value(terms, items, s));
            if (cosine <= mistake.similarity) continue;
            mistake.similarity = cosine;
            mistake.similar = place_in(fit.train(), support[piece.first + s]);
          }
        });
      });
  for (std::size_t q = 0; q < questions.size(); ++q) {
    const Question& question = questions[q];
    read_image_of(question, [&](std::size_t /*position*/, const StoredImage& stored) {
      for (std::size_t c = 0; c < question.sides.size(); ++c) {
        mistakes[question.mistake].evidence[question.sides[c]] = sums[q].evidence(stored, c, question.biases[c]);
      }
    });
  }
}

}  // namespace

bool has_sets_or_bags(const Fit& fit) {
  return fit.workspace().store.describer().imported_dimension() > 0 || !fit.options().corpus.columns.bag.empty();
}

std::vector<Mistake> worst_mistakes(Fit& fit) {
  const Workspace& workspace = fit.workspace();
  Job& job = workspace.job;
  const SpreadRows& decisions = fit.decisions();
  const Calibration& calibration = fit.confidence().calibration;
  const bool shows_examples = has_sets_or_bags(fit);
  io::Key key = fit.decisions_key().with(workspace.labels(fit.test()).flat(), calibration.slopes, calibration.offsets);
  key = key.with(calibration.thresholds).at_revision("evidence", kRevision);
  if (const auto units = pick(workspace.dataset.copies.kin, fit.test()); units != workspace.contents(fit.test())) {
    key = key.with(units);
  }
  std::vector<Mistake> worst = first_ranks_record(job, workspace.run.fits(), "mistakes", key, [&] {
    const auto timer = job.time("report");
    std::vector<Mistake> mistakes = choose(fit, decisions, calibration);
    if (shows_examples) std::ranges::move(surest_examples(fit, decisions, calibration), std::back_inserter(mistakes));
    Indices own = first_indices(mistakes.size());
    std::erase_if(own, [&](std::size_t m) { return m * job.world.size() / mistakes.size() != job.world.rank(); });
    for (std::size_t set = 0; set < fit.machines().size(); ++set) answer(fit, set, own, mistakes);
    return job.collect(pick(mistakes, own));
  });
  job.share(worst);
  for (const Images train = fit.train(); Mistake & mistake : worst) {
    mistake.image = fit.test()[mistake.row];
    mistake.similar_image = train[mistake.similar];
  }
  return worst;
}

}  // namespace imk
