#include "pipeline/training/mistakes.hpp"

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/gram/decide.hpp"
#include "pipeline/runtime/stored_record.hpp"

namespace imk {

void describe(io::Like<ExplainedImage> auto& record, const auto& member) {
  member("row", record.row);
  member("label_probability", record.label_probability);
  member("classes", record.classes);
  member("evidence", record.evidence);
  member("similar", record.similar);
  member("similarity", record.similarity);
  member("is_right", record.is_right);
}

namespace {

constexpr int kRevision = 4;

// Collective. They have no evidence yet.
std::vector<ExplainedImage> choose(const FitContext& fit, const DistributedMatrix& decisions,
                                   const Calibration& calibration) {
  const Job& job = fit.workspace.job;
  const auto labels_of = [&](std::size_t r) { return fit.workspace.dataset.labels.of(fit.test[decisions.first + r]); };
  std::vector<mpi::Keyed<std::pair<double, std::size_t>>> doubts;
  for (std::size_t r = 0; r < decisions.local.rows; ++r) {
    const auto values = decisions.local.row(r);
    if (same_labels(labels_of(r), calibration.chosen(values))) continue;
    if (!fit.workspace.dataset.is_learnable(fit.test[decisions.first + r])) continue;
    const std::uint64_t unit = fit.workspace.dataset.copies.linked_units[fit.test[decisions.first + r]];
    doubts.push_back({unit, {calibration.probability_of(labels_of(r), values), decisions.first + r}});
  }
  std::vector<ExplainedImage> mistakes;
  for (const auto& [probability, row] : mpi::smallest_of_distinct_keys(job.world, std::move(doubts), kWorstMistakes)) {
    if (row < decisions.first || row >= decisions.first + decisions.local.rows) continue;
    const Labels labels = labels_of(row - decisions.first);
    const auto values = decisions.local.row(row - decisions.first);
    const std::vector<int> predicted = calibration.chosen(values);
    ExplainedImage& mistake = mistakes.emplace_back(ExplainedImage{row, probability});
    const auto lower = [&](int a, int b) { return values[a] < values[b]; };
    const std::vector<int> missed = labels_beyond(labels, predicted), spurious = labels_beyond(predicted, labels);
    if (!missed.empty()) mistake.classes.push_back(*std::min_element(missed.begin(), missed.end(), lower));
    if (!spurious.empty()) mistake.classes.push_back(*std::max_element(spurious.begin(), spurious.end(), lower));
    mistake.evidence.resize(mistake.classes.size());
  }
  mistakes = job.world.allgather(std::move(mistakes));
  std::ranges::stable_sort(mistakes, {}, &ExplainedImage::label_probability);
  return mistakes;
}

// Collective. They have no evidence yet.
std::vector<ExplainedImage> surest_examples(const FitContext& fit, const DistributedMatrix& decisions,
                                            const Calibration& calibration) {
  std::vector<mpi::Keyed<std::tuple<double, std::size_t, std::size_t>>> turns;  // by class
  for (std::size_t r = 0; r < decisions.local.rows; ++r) {
    const Labels labels = fit.workspace.dataset.labels.of(fit.test[decisions.first + r]);
    const auto values = decisions.local.row(r);
    if (labels.empty() || !same_labels(labels, calibration.chosen(values))) continue;
    const auto label = static_cast<std::size_t>(labels[0]);
    turns.push_back({label, {-calibration.probability_of(labels, values), decisions.first + r, label}});
  }
  std::vector<ExplainedImage> examples;
  for (const auto& [minus_probability, row, label] :
       mpi::smallest_of_distinct_keys(fit.workspace.job.world, std::move(turns), kSurestExamples)) {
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
  std::vector<Matrix> linear;  // for each term, sides x an encoding; or none

  static auto fields(auto& self) {
    return std::tie(self.mistake, self.sides, self.coefficients, self.biases, self.linear);
  }
};

// For the first rank.
std::vector<Question> questions_for(const SvmSet& svms, const std::vector<ExplainedImage>& mistakes) {
  std::vector<Question> questions;
  for (std::size_t m = 0; m < mistakes.size(); ++m) {
    Question question{m};
    Indices rows;
    for (std::size_t side = 0; side < mistakes[m].classes.size(); ++side) {
      const std::size_t label = mistakes[m].classes[side];
      if (!std::binary_search(svms.classes.begin(), svms.classes.end(), label)) continue;
      question.sides.push_back(side);
      rows.push_back(place_in(svms.classes, label));
    }
    if (rows.empty()) continue;
    question.biases = pick(svms.biases, rows);
    for (const Matrix& weights : svms.linear) question.linear.push_back(rows_of(weights, rows));
    question.coefficients = Matrix(svms.support.size(), rows.size());
    for (std::size_t s = 0; s < svms.support.size(); ++s) {
      for (std::size_t c = 0; c < rows.size(); ++c) question.coefficients.at(s)[c] = svms.coefficients.at(rows[c], s);
    }
    questions.push_back(std::move(question));
  }
  return questions;
}

// Collective. A rank answers the questions about its own mistakes, while the support passes by.
void answer(const FitContext& fit, KernelSource& source, const KernelTerms& terms, const SvmSet& svms,
            const Indices& own_mistakes, std::vector<ExplainedImage>& mistakes) {
  const Workspace& workspace = fit.workspace;
  const Job& job = workspace.job;
  std::vector<Question> questions = job.world.is_root() ? questions_for(svms, mistakes) : std::vector<Question>();
  Indices reach = svms.reach;
  job.world.broadcast(questions, reach);
  if (questions.empty()) return;
  std::erase_if(questions, [&](const Question& q) { return std::ranges::count(own_mistakes, q.mistake) == 0; });

  const Encoder& encoder = source.encoder();
  std::vector<EvidenceSums> sums;
  std::vector<float> own_values;
  const auto read_image_of = [&](const Question& question, const auto& visit) {
    workspace.store.read(Indices{fit.test[mistakes[question.mistake].row]}, Indices{0}, visit);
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

  const Indices support = support_images(job, fit.train, svms);
  source.in_pieces(
      support, support_ranges(support.size(), reach, terms), [&](const SupportRange& range, const Encoded& encodings) {
        const Range piece = range.support;
        const bool constant =
            encoder.kernel().kind == KernelKind::kIntermediate && encoder.kernel().local == LocalKernel::kGaussian;
        parallel_for(questions.size(), [&](std::size_t q) {
          ExplainedImage& mistake = mistakes[questions[q].mistake];
          for (std::size_t s = 0; s < piece.size(); ++s) {
            const auto encoding_of = [&](std::size_t f) { return encodings.features[f][s]; };
            const double value = sums[q].add(range.terms, encoding_of, questions[q].coefficients.row(piece.first + s));
            stop_if_asked();
            if (range.terms.size() < terms.size()) continue;
            const double cosine =
                similarity(value, own_values[q], constant ? own_values[q] : encoder.self_value(terms, encodings, s));
            if (cosine <= mistake.similarity) continue;
            mistake.similarity = cosine;
            mistake.similar = place_in(fit.train, support[piece.first + s]);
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

std::vector<ExplainedImage> explain_mistakes(const FitContext& fit, KernelSources& kernels, const Svms& svms,
                                             const FitResult& result) {
  const Workspace& workspace = fit.workspace;
  Job& job = workspace.job;
  const DistributedMatrix& decisions = result.decisions;
  const Calibration& calibration = result.confidence.calibration;
  const bool shows_examples = workspace.has_sets_or_bags(fit.options);
  io::Key key =
      decisions_key(fit, svms).with(workspace.labels(fit.test).flat(), calibration.slopes, calibration.offsets);
  key = key.with(calibration.thresholds).at_revision("evidence", kRevision);
  if (const auto units = pick(workspace.dataset.copies.linked_units, fit.test); units != workspace.contents(fit.test)) {
    key = key.with(units);
  }
  std::vector<ExplainedImage> worst = root_record(job, workspace.run.fits(), "mistakes", key, [&] {
    const auto timer = job.time("report");
    std::vector<ExplainedImage> mistakes = choose(fit, decisions, calibration);
    if (shows_examples) std::ranges::move(surest_examples(fit, decisions, calibration), std::back_inserter(mistakes));
    Indices own = first_indices(mistakes.size());
    std::erase_if(own, [&](std::size_t m) { return m * job.world.size() / mistakes.size() != job.world.rank(); });
    for (std::size_t set = 0; set < fit.center_sets; ++set) {
      answer(fit, kernels.of(set), result.tuning.terms(set), svms.solutions[set], own, mistakes);
    }
    return job.world.gather(pick(mistakes, own));
  });
  job.world.broadcast(worst);
  for (ExplainedImage& mistake : worst) {
    mistake.image = fit.test[mistake.row];
    mistake.similar_image = fit.train[mistake.similar];
  }
  return worst;
}

}  // namespace imk
