// The training objective: a loss descriptor, with its options resolved from the parameters and the
// labels.
#pragma once

#include "loss/label_clip.hpp"
#include "loss/registry.hpp"
#include "model/model.hpp"
#include "params/boosting_parameters.hpp"

namespace gbdt {

struct Objective {
  const LossDescriptor& descriptor;
  LossOptions options;
  std::vector<LabelClip> label_clips{};  // one per target, applied before fitting trees; or empty

  LossTraits get_traits(const LabelInfo& label_info) const {
    return descriptor.make_loss(label_info, options)->traits();
  }

  // Constructs a loss that supports compute_losses().
  std::unique_ptr<Loss> make_evaluation_loss(const LabelInfo& label_info) const {
    LossOptions evaluation_options = options;
    evaluation_options.is_evaluated = true;
    return descriptor.make_loss(label_info, evaluation_options);
  }
};

LossOptions make_loss_options(const LossDescriptor& descriptor,
                              const BoostingParameters& parameters, const LabelInfo& label_info);

// Returns the model metadata entries for the loss name and its parameters.
std::vector<MetadataEntry> make_objective_metadata(const Objective& objective);

}  // namespace gbdt
