site_name: gbdt
site_description: Gradient boosting, random forests and stacking behind the scikit-learn API
site_dir: build/site
use_directory_urls: false

exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Estimator docstrings are completed at import time, so static analysis cannot read them.
            force_inspection: true
            extensions: [docs/griffe_extension.py]
            docstring_style: numpy
            docstring_section_style: list
            # The forests define decision_path, estimator_ and tree_ only to raise an error.
            filters: ["!^_", "!^(decision_path|estimator_|tree_)$"]
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Guides:
      - tuning.md
      - time-series.md
      - imbalanced-classes.md
      - text-and-dates.md
      - serving.md
      - migration.md
      - drop-in.md
  - Reference:
      - input.md
      - defaults.md
      - training.md
      - losses.md
      - parameters.md
      - forests.md
      - any-estimator.md
      - stacking.md
      - explaining.md
      - scaling.md
      - gpu.md
      - exchange.md
      - command-line.md
      - c-api.md
      - benchmarks.md
  - Python API:
      - api-boosting.md
      - api-model.md
      - api-inspection.md
      - api-bagging.md
      - api-stacking.md
  - Internals:
      - architecture.md
      - extending.md
      - development.md
      - format.md
