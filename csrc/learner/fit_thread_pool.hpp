// Runs a fit on a thread pool that enforces `n_jobs` and `time_limit`.
#pragma once

#include <chrono>

#include "params/boosting_parameters.hpp"
#include "runtime/error.hpp"
#include "runtime/system_resources.hpp"
#include "runtime/thread_pool.hpp"

namespace gbdt {

inline size_t get_fit_thread_count(const SharedParameters& parameters) {
  if (parameters.n_jobs == 0)
    throw_input_error(ErrorArgument{"n_jobs"},
                      "=0 is invalid: pass a thread count, or None to use every core");
  return resolve_thread_count(parameters.n_jobs.value_or(0));
}

// Returns fit(pool). Throws TimeoutError if `fit` does not catch DeadlineExceeded.
template <class Fit>
auto run_with_thread_pool(const SharedParameters& parameters,
                          const ThreadPool::CancellationCallback& cancellation_callback,
                          const Fit& fit, bool enforces_time_limit = true) {
  const auto start_time = std::chrono::steady_clock::now();
  ThreadPool pool(get_fit_thread_count(parameters), [&] {
    if (cancellation_callback) cancellation_callback();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_time;
    if (enforces_time_limit && parameters.time_limit && elapsed.count() > *parameters.time_limit)
      throw DeadlineExceeded();
  });
  try {
    return fit(pool);
  } catch (const DeadlineExceeded&) {
    throw TimeoutError(concat("time_limit=", parameters.time_limit.value_or(0),
                              " seconds expired before the first round was complete"));
  }
}

}  // namespace gbdt
