"""A loss for `GBDTRegressor(loss=gbdt.CompiledLoss("losses", "costly_shortfall"))`."""


cdef api void costly_shortfall(
    size_t row_count,
    size_t output_count,
    const double* y,
    const double* raw_scores,
    double* gradients,
    double* hessians,
    void* context,
) noexcept nogil:
    """Squared error that weights underprediction four times as much as overprediction."""
    cdef size_t i
    for i in range(row_count * output_count):
        hessians[i] = 1 + 3 * (raw_scores[i] < y[i])
        gradients[i] = hessians[i] * (raw_scores[i] - y[i])
