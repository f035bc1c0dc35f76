// The parts of results.json that look at some of the held-out images, or at them in another way. All functions are
// collective, and give their fields on the first rank.
#pragma once

#include "pipeline/outputs/held_out.hpp"

namespace imk {

// `near_copies`, `leaked` and `accuracy_without_leaked`.
io::Json leak_fields(const Workspace& workspace, const HeldOut& held_out);
// `baseline`, against imk's own `scores`.
io::Json baseline_fields(const Job& job, const HeldOut& held_out, const Scores& scores);
// `by`, with its column and what that gives away. They are null without --report-by.
io::Json stratum_fields(Folds folds, const HeldOut& held_out);

// The positive classes against all others, each image by its own fold's threshold. Null without --positive.
std::optional<ClassScores> flagging_scores(Folds folds, const HeldOut& held_out);
// `operating_point`. It is not collective.
io::Json operating_point_fields(Folds folds, const std::optional<ClassScores>& flagging);

}  // namespace imk
