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

// A test image that may be explained. The smallest candidates are taken.
struct Candidate {
  double sort_key = 0;
  std::size_t row = 0;  // among the fit's test images

  auto operator<=>(const Candidate&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Collective. Finds the mistakes whose true labels have the lowest probability. Their evidence is left empty.
std::vector<ExplainedImage> worst_mistakes(const FitContext& fit, const DistributedMatrix& decisions,
                                           const Calibration& calibration) {
  const Job& job = fit.job;
  const auto labels_of = [&](std::size_t r) { return fit.workspace.dataset.labels.of(fit.test[decisions.first + r]); };
  std::vector<mpi::Keyed<Candidate>> candidates;  // keyed by group of linked images
  for (std::size_t r = 0; r < decisions.local.rows; ++r) {
    const auto values = decisions.local.row(r);
    if (same_labels(labels_of(r), calibration.chosen(values))) continue;
    if (!fit.workspace.dataset.is_learnable(fit.test[decisions.first + r])) continue;
    const std::uint64_t unit = fit.workspace.dataset.copies.linked_units[fit.test[decisions.first + r]];
    candidates.push_back({unit, {calibration.probability_of(labels_of(r), values), decisions.first + r}});
  }
  std::vector<ExplainedImage> mistakes;
  for (const auto& [probability, row] :
       mpi::smallest_of_distinct_keys(job.world, std::move(candidates), kWorstMistakes)) {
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

// Collective. Finds the most confident correct image of a few classes. Their evidence is left empty.
std::vector<ExplainedImage> surest_examples(const FitContext& fit, const DistributedMatrix& decisions,
                                            const Calibration& calibration) {
  std::vector<mpi::Keyed<Candidate>> candidates;  // keyed by class
  for (std::size_t r = 0; r < decisions.local.rows; ++r) {
    const Labels labels = fit.workspace.dataset.labels.of(fit.test[decisions.first + r]);
    const auto values = decisions.local.row(r);
    if (labels.empty() || !same_labels(labels, calibration.chosen(values))) continue;
    const auto label = static_cast<std::size_t>(labels[0]);
    candidates.push_back({label, {-calibration.probability_of(labels, values), decisions.first + r}});
  }
  std::vector<ExplainedImage> examples;
  for (const auto& [minus_probability, row] :
       mpi::smallest_of_distinct_keys(fit.job.world, std::move(candidates), kSurestExamples)) {
    const auto label = static_cast<std::size_t>(fit.workspace.dataset.labels.of(fit.test[row])[0]);
    examples.push_back({.row = row,
                        .label_probability = -minus_probability,
                        .classes = {label},
                        .evidence = {Evidence()},
                        .is_right = true});
  }
  return examples;
}

// The SVMs of one center set whose decision values are to be explained for one mistake.
struct EvidenceRequest {
  std::size_t mistake = 0;
  Indices sides;        // the positions of those SVMs' classes in ExplainedImage::classes
  Matrix coefficients;  // support x sides
  std::vector<float> biases;
  std::vector<Matrix> linear;  // nystrom's weights: for each term, sides x encoding length

  static auto fields(auto& self) {
    return std::tie(self.mistake, self.sides, self.coefficients, self.biases, self.linear);
  }
};

// Only for the root, which holds the SVMs.
std::vector<EvidenceRequest> evidence_requests(const SvmSet& svms, const std::vector<ExplainedImage>& mistakes) {
  std::vector<EvidenceRequest> requests;
  for (std::size_t m = 0; m < mistakes.size(); ++m) {
    EvidenceRequest request{m};
    Indices rows;
    for (std::size_t side = 0; side < mistakes[m].classes.size(); ++side) {
      const std::size_t label = mistakes[m].classes[side];
      if (!std::binary_search(svms.classes.begin(), svms.classes.end(), label)) continue;
      request.sides.push_back(side);
      rows.push_back(place_in(svms.classes, label));
    }
    if (rows.empty()) continue;
    request.biases = pick(svms.biases, rows);
    for (const Matrix& weights : svms.linear) request.linear.push_back(rows_of(weights, rows));
    request.coefficients = Matrix(svms.support.size(), rows.size());
    for (std::size_t s = 0; s < svms.support.size(); ++s) {
      for (std::size_t c = 0; c < rows.size(); ++c) request.coefficients.at(s)[c] = svms.coefficients.at(rows[c], s);
    }
    requests.push_back(std::move(request));
  }
  return requests;
}

// Collective. Fills in the evidence and the most similar support image of `local_mistakes`, while the support images'
// encodings are broadcast piece by piece.
void add_evidence(const FitContext& fit, KernelSource& source, const KernelTerms& terms, const SvmSet& svms,
                  const Indices& local_mistakes, std::vector<ExplainedImage>& mistakes) {
  const Workspace& workspace = fit.workspace;
  const Job& job = workspace.job;
  std::vector<EvidenceRequest> requests =
      job.world.is_root() ? evidence_requests(svms, mistakes) : std::vector<EvidenceRequest>();
  Indices reach = svms.reach;
  job.world.broadcast(requests, reach);
  if (requests.empty()) return;
  std::erase_if(requests, [&](const EvidenceRequest& q) { return std::ranges::count(local_mistakes, q.mistake) == 0; });

  const Encoder& encoder = source.encoder();
  std::vector<EvidenceSums> sums;
  std::vector<float> self_values;
  const auto read_image_of = [&](const EvidenceRequest& request, const auto& visit) {
    workspace.store.read(Indices{fit.test[mistakes[request.mistake].row]}, Indices{0}, visit);
  };
  for (const EvidenceRequest& request : requests) {
    read_image_of(request, [&](std::size_t /*position*/, const StoredImage& stored) {
      sums.emplace_back(encoder, workspace.store.describer().types(), terms, stored, request.sides.size());
      EncodedBatch batch(encoder, terms);
      batch.add(stored);
      self_values.push_back(encoder.self_value(terms, batch.views, 0));
    });
    for (std::size_t t = 0; t < request.linear.size(); ++t) {
      for (std::size_t c = 0; c < request.sides.size(); ++c) sums.back().add_linear(t, c, request.linear[t].row(c));
    }
  }

  const Indices support = support_images(job, fit.train_with_views, svms);
  source.in_pieces(
      support, support_ranges(support.size(), reach, terms), [&](const SupportRange& range, const Encoded& encodings) {
        const Range piece = range.support;
        const bool has_constant_diagonal =
            encoder.kernel().kind == KernelKind::kIntermediate && encoder.kernel().local == LocalKernel::kGaussian;
        parallel_for(requests.size(), [&](std::size_t q) {
          ExplainedImage& mistake = mistakes[requests[q].mistake];
          for (std::size_t s = 0; s < piece.size(); ++s) {
            const auto encoding_of = [&](std::size_t f) { return encodings.features[f][s]; };
            const double value = sums[q].add(range.terms, encoding_of, requests[q].coefficients.row(piece.first + s));
            stop_if_asked();
            if (range.terms.size() < terms.size()) continue;
            const double cosine =
                similarity(value, self_values[q],
                           has_constant_diagonal ? self_values[q] : encoder.self_value(terms, encodings, s));
            if (cosine <= mistake.similarity) continue;
            mistake.similarity = cosine;
            mistake.similar = place_in(fit.train, workspace.dataset.original_of(support[piece.first + s]));
          }
        });
      });
  for (std::size_t q = 0; q < requests.size(); ++q) {
    const EvidenceRequest& request = requests[q];
    read_image_of(request, [&](std::size_t /*position*/, const StoredImage& stored) {
      for (std::size_t c = 0; c < request.sides.size(); ++c) {
        mistakes[request.mistake].evidence[request.sides[c]] = sums[q].evidence(stored, c, request.biases[c]);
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
    std::vector<ExplainedImage> mistakes = worst_mistakes(fit, decisions, calibration);
    if (shows_examples) std::ranges::move(surest_examples(fit, decisions, calibration), std::back_inserter(mistakes));
    Indices local = first_indices(mistakes.size());
    std::erase_if(local, [&](std::size_t m) { return m * job.world.size() / mistakes.size() != job.world.rank(); });
    for (std::size_t set = 0; set < fit.center_sets; ++set) {
      add_evidence(fit, kernels.of(set), result.tuning.terms(set), svms.solutions[set], local, mistakes);
    }
    return job.world.gather(pick(mistakes, local));
  });
  job.world.broadcast(worst);
  for (ExplainedImage& mistake : worst) {
    mistake.image = fit.test[mistake.row];
    mistake.similar_image = fit.train[mistake.similar];
  }
  return worst;
}

}  // namespace imk
