#include "backend/cuda/device_loss.hpp"

#include "loss/softmax.hpp"

namespace gbdt::cuda {

DeviceLoss::DeviceLoss(const Loss& loss, Stream& stream, ThreadPool& pool) {
  const LabelInfo& label_info = loss.label_info();
  labels_ = {stream.device(), label_info.row_count * label_info.labels.size()};
  stream.upload_matrix(labels_.data(), {label_info.row_count, label_info.labels.size()}, pool,
                       [&](size_t column, IndexRange rows, double* out) {
                         label_info.labels[column].read(rows, out);
                       });
  if (!label_info.weights.empty())
    weights_ = stream.make_device_copy(label_info.weights.span(), pool);
  inputs_ = {.link = loss.traits().link,
             .has_class_indices = label_info.class_count > 0,
             .row_count = label_info.row_count,
             .output_count = loss.traits().output_count,
             .label_column_count = label_info.labels.size(),
             .labels = labels_.data(),
             .weights = weights_.data()};
  if (const auto* softmax = dynamic_cast<const SoftmaxLoss*>(&loss)) {
    inputs_.family = LossFamily::softmax;
    inputs_.hessian_factor = softmax->get_hessian_factor();
  } else if (const auto* pointwise = dynamic_cast<const PointwiseLoss*>(&loss)) {
    std::vector<double> parameters(inputs_.output_count);
    for (size_t k = 0; k < parameters.size(); ++k) parameters[k] = pointwise->get_parameter(k);
    parameters_ = stream.make_device_copy(parameters, pool);
    inputs_.family = LossFamily::pointwise;
    inputs_.formula = pointwise->formula();
    inputs_.parameters = parameters_.data();
  }
}

}  // namespace gbdt::cuda
