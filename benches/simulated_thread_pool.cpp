// Replaces runtime/thread_pool.cpp, to estimate how a fit would scale to more cores than the
// machine has. A job's tasks run sequentially and are timed, and each is assigned to the simulated
// worker that would be idle first. Memory bandwidth, locks and inter-core latency are not modeled.
#include <algorithm>
#include <ctime>
#include <utility>

#include "runtime/thread_pool.hpp"

namespace {

// The assumed cost of starting a job and waiting for each of its workers.
constexpr double kBarrierSeconds = 1e-6;
constexpr double kSecondsPerWorker = 1e-7;

struct SimulationTotals {
  double barrier_count = 0;
  double task_seconds = 0;
  double saved_seconds = 0;  // by running the tasks in parallel
};

SimulationTotals totals;

double read_clock_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// Returns the thread's CPU time, so that preemption is not charged to a task. Reading that clock is
// a system call, so intervals too short to contain a preemption use the monotonic clock.
double read_cpu_seconds() {
  constexpr double kMaxExtrapolatedSeconds = 2e-4;
  static double reference_cpu_seconds = 0;
  static double reference_wall_seconds = 0;
  const double elapsed_seconds = read_clock_seconds(CLOCK_MONOTONIC) - reference_wall_seconds;
  if (elapsed_seconds < kMaxExtrapolatedSeconds) return reference_cpu_seconds + elapsed_seconds;
  reference_wall_seconds = read_clock_seconds(CLOCK_MONOTONIC);
  reference_cpu_seconds = read_clock_seconds(CLOCK_THREAD_CPUTIME_ID);
  return reference_cpu_seconds;
}

template <class Function>
void simulate_job(size_t task_count, size_t thread_count, const Function& task_function) {
  const SimulationTotals previous_totals = totals;
  double serial_seconds = 0;
  std::vector<double> worker_seconds(std::min(thread_count, task_count));
  for (size_t task = 0; task < task_count; ++task) {
    const auto worker = std::ranges::min_element(worker_seconds);
    totals.saved_seconds = 0;  // accumulates the savings of any pool nested in this task
    const double start_seconds = read_cpu_seconds();
    task_function(task, worker - worker_seconds.begin());
    const double seconds = read_cpu_seconds() - start_seconds;
    serial_seconds += seconds;
    *worker += seconds - totals.saved_seconds;
  }
  // The nested pools may together request more threads than there are.
  const double job_seconds = std::max(std::ranges::max(worker_seconds),
                                      serial_seconds / static_cast<double>(thread_count));
  const double barrier_seconds =
      kBarrierSeconds + kSecondsPerWorker * static_cast<double>(worker_seconds.size());
  totals = {.barrier_count = totals.barrier_count + 1,
            .task_seconds = previous_totals.task_seconds + serial_seconds,
            .saved_seconds =
                previous_totals.saved_seconds + serial_seconds - job_seconds - barrier_seconds};
}

}  // namespace

extern "C" {

// Writes the totals since the previous call, and resets them.
void take_simulation_totals(SimulationTotals* output) { *output = std::exchange(totals, {}); }

// Simulates a job of Python threads.
void run_simulated_job(size_t task_count, size_t thread_count, void (*run_task)(size_t)) {
  simulate_job(task_count, thread_count, [&](size_t task, size_t) { run_task(task); });
}
}

namespace gbdt {

ThreadPool::ThreadPool(size_t thread_count, CancellationCallback cancellation_callback)
    : size_(std::max<size_t>(thread_count, 1)),
      cancellation_callback_(std::move(cancellation_callback)) {}
ThreadPool::ThreadPool(ThreadPool& parent, size_t thread_count)
    : size_(std::clamp<size_t>(thread_count, 1, parent.size_)) {}
ThreadPool::~ThreadPool() = default;
void ThreadPool::throw_if_cancelled() {}

void ThreadPool::run_job(size_t task_count, TaskFunction task_function) {
  simulate_job(task_count, size_, task_function);
}

}  // namespace gbdt
