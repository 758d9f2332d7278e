site_name: drkm4mc
site_description: Prediction models for tables with missing values
strict: true
theme: readthedocs
validation:
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - gaps.md
  - numbers.md
  - survival.md
  - new-site.md
  - Using it:
      - guide.md
      - validation.md
      - command-line.md
      - files.md
      - saved-models.md
      - strategies.md
      - stability.md
      - large-data.md
      - from-r.md
      - from-mice.md
  - Background:
      - method.md
      - benchmarks.md
      - studies.md
  - reference.md
  - contributing.md
not_in_nav: |
  results/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            docstring_section_style: list
