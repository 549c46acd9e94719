site_name: civlearn
site_description: Treatment effects under hidden confounding
strict: true
exclude_docs: "*.py*"
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_options: {warn_missing_types: false, warn_unknown_params: true}
            inherited_members: true
            members_order: source
            separate_signature: true
            extensions: [docs/examples.py]
            filters: ["!^_", "!^(of|steps)$"]
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Worked studies:
      - A panel: panels.md
      - A health study: health.md
      - Whom to treat: targeting.md
  - Reading a result:
      - Answers: answers.md
      - Verdicts: verdicts.md
      - Diagnostics and sensitivity: sensitivity.md
      - Reports, tables and plots: report.md
  - Designs:
      - Named instruments: named.md
      - Controls: controls.md
      - Several treatments: treatments.md
      - Proxies: proxies.md
      - Latent factors: factors.md
      - Mendelian randomisation: mendelian.md
      - Causal graphs: graphs.md
  - Data:
      - Files: files.md
      - Columns: columns.md
      - Formulas: formulas.md
      - Large tables: large.md
      - Data sets: datasets.md
      - Saved models: models.md
  - Reference:
      - Options and commands: reference.md
      - Python API: api.md
  - How it works:
      - The method: method.md
      - The networks: networks.md
  - How well it works:
      - On your table: compare.md
      - Simulations: scoreboard.md
      - Published studies: studies.md
      - The paper's experiments: paper.md
      - Speed: speed.md
