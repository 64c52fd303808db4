// Converts Python's training data to TrainingInput, and scores to and from NumPy arrays.
#pragma once

#include "data/score_matrix.hpp"
#include "python/arrays.hpp"
#include "training_data/training_input.hpp"

namespace gbdt::python {

using FortranMatrix = py::array_t<double, py::array::f_style | py::array::forcecast>;

// `python_input` is a gbdt._data.TrainingInput, which the caller keeps alive.
TrainingInput convert_to_training_input(const py::object& python_input);

// These copy the values, because Python code may keep a reference to the result.
FortranMatrix copy_to_matrix(std::span<const Column> columns, size_t row_count);
FortranMatrix copy_to_matrix(const ScoreMatrix& scores, size_t row_count);

void copy_scores(const py::handle& values, size_t row_count, ScoreMatrix& scores);

}  // namespace gbdt::python
