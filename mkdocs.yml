site_name: nullstraw
site_description: Honest p-values for clustered data
use_directory_urls: false
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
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
            filters: ["!^_", "!^(prepare|with_outcome|encode|decompose|cluster|refitter)$"]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorial-table.md
      - tutorial-cells.md
  - Is this clustering right?:
      - audit.md
      - membership.md
      - split.md
      - markers.md
      - features.md
      - choosing.md
  - Is a pattern more than the clusters?:
      - patterns.md
      - null-models.md
      - chain.md
      - paper.md
  - Using it:
      - cli.md
      - single-cell.md
      - running.md
      - saving.md
      - fdr.md
      - migrating.md
  - Reference:
      - api.md
      - calibration.md
      - performance.md
      - limits.md
      - architecture.md
      - development.md
