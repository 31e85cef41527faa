site_name: topsvd
site_dir: build/site
strict: true
use_directory_urls: false  # The site then also opens from the disk.
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Jobs:
      - embeddings.md
      - text.md
      - single-cell.md
      - genetics.md
      - climate.md
      - Gaps, weights and covariates: tables.md
      - outliers.md
      - Low-rank copies: low-rank.md
      - graphs.md
      - other-libraries.md
      - large-data.md
      - threads-and-cpp.md
  - Reference:
      - reference/api.md
      - Accuracy: reference/accuracy.md
      - reference/inputs.md
      - reference/scikit-learn.md
      - Stand-ins: reference/stand-ins.md
      - reference/command-line.md
      - reference/model-files.md
      - reference/platforms.md
      - benchmarks.md
  - Internals:
      - internals/accuracy-model.md
      - internals/planning.md
