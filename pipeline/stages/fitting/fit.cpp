#include "pipeline/stages/fitting/fit.hpp"

#include <algorithm>

#include "pipeline/options/baseline.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/stages/fitting/decide.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledPerClass = 6;  // at least: two for each inner fold

io::Key first_key(const Workspace& workspace, const Options& options, const Indices& train) {
  const Describer& describer = workspace.store.describer();
  const io::Key key = describer.key().with(options.key(Stage::kCluster), workspace.contents(train));
  // Revision 1 ignored --components for imported descriptors, and its other results still hold.
  const bool reduced = describer.imported_dimension() > 0 && options.components.usual > 0;
  return key.at_revision("imported", reduced ? 2 : 1);
}

}  // namespace

Fit::Fit(const Workspace& workspace, Options options, Plan plan, Partition partition, std::string name)
    : workspace_(workspace),
      options_(std::move(options)),
      plan_(std::move(plan)),
      partition_(std::move(partition)),
      name_(std::move(name)),
      key_(first_key(workspace, options_, partition_.train)),
      sets_(center_set_count(options_, workspace.class_count())) {}

Journal& Fit::journal() {
  workspace_.job.activity = name_;
  if (!journal_) journal_ = std::make_unique<Journal>(workspace_.job, workspace_.run.checkpoints() / key_.hex());
  return *journal_;
}

io::Key Fit::center_key(std::size_t set) const {
  return sets_ == 1 ? key_ : key_.with(workspace_.labels(partition_.train), set);
}

io::Key Fit::labelled_key() const {
  return key_.with(options_.key(Stage::kSelect), workspace_.labels(partition_.train), workspace_.class_count());
}

io::Key Fit::tuning_key() const {
  const Indices sample = tuning_sample();
  return labelled_key().with(options_.key(Stage::kTune), workspace_.contents(sample),
                             pick(workspace_.dataset.units, sample));
}

SvmProblem Fit::problem(std::size_t set) {
  const Tuning& tuned = tuning();
  SvmProblem problem{.dataset = workspace_.dataset,
                     .train = partition_.train,
                     .plan = plan_,
                     .classes = classes_of(set),
                     .terms = tuned.terms(set),
                     .layers = tuned.terms(set),
                     .mix = only_layer(),
                     .cost = tuned.cost,
                     .seed = options_.seed};
  // Where tuning saw every training image, it has computed the solver's matrix already. A job that resumes after it
  // asks for the same layers, since a sigma's last digits depend on its place in the ladder.
  if (plan_.solver().traits.whole_gram && sets_ == 1 && tuned.images == partition_.train.size()) {
    const Grid grid(options_, workspace_.store.feature_count());
    const auto sigma = std::find(grid.sigmas.begin(), grid.sigmas.end(), tuned.sigma) - grid.sigmas.begin();
    problem.layers = grid.layers(tuned.distances[set]);
    problem.mix = grid.mix(tuned.weights, static_cast<std::size_t>(sigma));
  }
  return problem;
}

io::Key Fit::solution_key() {
  const Solver& solver = plan_.solver();
  io::Key key = solver.revised(labelled_key().with(tuning().cost, solver.traits.number, plan_.landmarks));
  key = key.at_revision("stage", revision_of(Stage::kSolve));
  for (std::size_t set = 0; set < sets_; ++set) {
    key = key.with(key_of(tuning().terms(set)), key_of(problem(set).layers));
  }
  return key;
}

Indices Fit::classes_of(std::size_t set) const {
  return sets_ == 1 ? first_indices(workspace_.class_count()) : Indices{set};
}

Indices Fit::sample_of(const Indices& images, std::size_t size) const {
  return pick(images, stratified_sample(workspace_.labels(images), workspace_.contents(images), size, kSampledPerClass,
                                        options_.seed));
}

const std::vector<CenterSet>& Fit::centers() {
  if (centers_.size() == sets_) return centers_;
  const auto timer = workspace_.job.time("cluster");
  std::optional<Clustering> clustering;
  for (std::size_t set = centers_.size(); set < sets_; ++set) {
    centers_.push_back(stored_record(workspace_.job, workspace_.run.fits(), "centers", center_key(set), [&] {
      if (!clustering) clustering.emplace(workspace_, options_, partition_.train, journal());
      return clustering->fit(set, center_key(set));
    }));
  }
  return centers_;
}

BlockSource& Fit::source(std::size_t set) {
  Journal& checkpoints = journal();
  if (!source_ || source_set_ != set) {
    source_.reset();
    source_ = std::make_unique<BlockSource>(workspace_,
                                            Encoder(options_, workspace_.store.describer().types(), centers()[set]),
                                            center_key(set).with(options_.key(Stage::kSelect)), checkpoints);
    source_set_ = set;
  }
  return *source_;
}

Tuning Fit::tune(CrossValidation* validation) {
  Job& job = workspace_.job;
  const Indices sample = tuning_sample();
  const Grid grid(options_, workspace_.store.feature_count());
  Tuning tuning{.weights = grid.weightings[0], .sigma = grid.sigmas[0], .cost = grid.costs[0], .images = sample.size()};
  for (std::size_t set = 0; set < sets_; ++set) {
    BlockSource& blocks = source(set);
    const Encoded items = blocks.gather(sample, first_indices(workspace_.store.feature_count()));
    auto& distances = tuning.distances.emplace_back();
    for (std::size_t f = 0; f < items.features.size(); ++f) {
      const auto timer = job.time("select");
      distances.push_back(matched_distance(options_.kernel.kind, items.features[f], blocks.encoder().dimension(f),
                                           {job.world.rank(), job.world.size(), job.reduction()}));
    }
    if (validation != nullptr) validation->add(blocks, classes_of(set), distances);
  }
  if (validation != nullptr) validation->choose(tuning);
  return tuning;
}

const Tuning& Fit::tuning() {
  if (tuning_) return *tuning_;
  const bool validated = needs_inner_folds(options_, workspace_.store.feature_count());
  tuning_ = stored_record(workspace_.job, workspace_.run.fits(), "tuning", tuning_key().with(validated), [&] {
    if (!validated) return tune(nullptr);
    CrossValidation validation(workspace_, options_, tuning_sample(), {});
    return tune(&validation);
  });
  return *tuning_;
}

void Fit::store_blocks() {
  const bool solved =
      workspace_.job.world.any(std::filesystem::exists(record_path(workspace_.run.fits(), "svms", solution_key())));
  if (solved || !plan_.solver().traits.whole_gram) return;
  for (std::size_t set = 0; set < sets_; ++set) {
    const KernelTerms layers = problem(set).layers;
    source(set).gram(partition_.train, layers);
    journal().flush();
  }
}

const std::vector<Machines>& Fit::machines() {
  if (!machines_.empty()) return machines_;
  machines_ = stored_record(workspace_.job, workspace_.run.fits(), "svms", solution_key(), [&] {
    std::vector<Machines> solved;
    for (std::size_t set = 0; set < sets_; ++set) {
      const SvmProblem own = problem(set);  // tunes, which may change the source
      solved.push_back(plan_.solver().solve(source(set), own));
    }
    return solved;
  });
  if (!converged()) {
    workspace_.job.warn(fmt::format(
        "{}: the {} solver stopped at its limit of steps before it converged, which may cost accuracy; lower --cost",
        name_, plan_.solver_name));
  }
  return machines_;
}

bool Fit::converged() {
  return std::all_of(machines().begin(), machines().end(), [](const Machines& own) { return own.converged; });
}

const Matrix& Fit::decisions() {
  if (decisions_) return *decisions_;
  const io::Key key = solution_key().with(workspace_.contents(partition_.test));
  decisions_ = stored_record(workspace_.job, workspace_.run.fits(), "decisions", key, [&] {
    Matrix all(partition_.test.size(), workspace_.class_count());
    for (std::size_t set = 0; set < sets_; ++set) {
      const Machines& own = machines()[set];
      place_columns(decide(source(set), partition_.test, partition_.train, tuning().terms(set), own), own.classes, all);
    }
    return all;
  });
  return *decisions_;
}

void Fit::release(bool finished) {
  source_.reset();
  if (finished) journal().discard();
  journal_.reset();
  workspace_.job.activity.clear();
}

}  // namespace imk
