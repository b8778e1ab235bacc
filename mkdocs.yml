# The manual as a site: `mkdocs serve` shows it, and `mkdocs build --strict` checks it. Neither needs a network.
site_name: imbal-spark
use_directory_urls: false  # so that site/index.html opens without a server

theme:
  name: material
  font: false  # the theme's fonts would be fetched from the web
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/split.md
      - how-to/resample.md
      - how-to/compare.md
      - how-to/train.md
      - how-to/threshold.md
      - how-to/production.md
      - how-to/pipelines.md
      - how-to/jobs.md
      - how-to/cluster.md
      - how-to/from-imbalanced-learn.md
  - Explanation:
      - explanation/samplers.md
      - explanation/classifiers.md
      - explanation/leakage.md
      - explanation/changing-inputs.md
  - Reference:
      - Python API:
          - reference/api/index.md
          - reference/api/data.md
          - reference/api/samplers.md
          - reference/api/classifiers.md
          - reference/api/metrics.md
          - reference/api/serving.md
          - reference/api/ml.md
          - reference/api/errors.md
      - reference/columns.md
      - reference/jobs.md
      - reference/files.md
      - reference/output.md
      - reference/model-format.md
      - reference/limits.md
  - Benchmarks: benchmarks.md
  - Architecture: architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/api_reference.py]
            docstring_style: numpy
            docstring_section_style: list
            filters: public
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
