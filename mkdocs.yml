site_name: trodden
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_", "!^(content|restore|planner|driver|recipe|schedule|settled|head)$"]
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
nav:
  - index.md
  - Tutorials:
      - tutorials/robots.md
      - tutorials/routes.md
      - tutorials/choices.md
      - tutorials/logs.md
  - Guide:
      - choosing.md
      - usage.md
      - files.md
      - datasets.md
      - report.md
      - deploying.md
      - scaling.md
      - limits.md
  - Methods:
      - methods.md
      - routes.md
      - unlabeled.md
      - neural.md
      - Each method:
          - methods/causal.md
          - methods/sparse.md
          - methods/maxent.md
          - methods/messi.md
          - methods/em.md
          - methods/ssirl.md
          - methods/bc.md
          - methods/mcteil.md
          - methods/gail.md
          - methods/soft-gail.md
          - methods/infogail.md
          - methods/airl.md
  - Evidence:
      - results.md
      - messi.md
      - multi-goal.md
      - mujoco.md
  - Inside:
      - api.md
      - extending.md
      - architecture.md
