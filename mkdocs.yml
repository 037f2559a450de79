site_name: gazewalk
theme: readthedocs
strict: true
validation:
  anchors: warn
markdown_extensions:
  - tables
  - pymdownx.superfences
nav:
  - index.md
  - tutorial.md
  - Data: [data.md, trackers.md, study-file.md]
  - Models: [model.md, scenewalk-plus.md, mechanisms.md, authors-code.md]
  - Results: [fitting.md, gpu.md, results.md, analyses.md, effects.md, comparing.md, statistics.md, areas.md, search.md, pictures.md]
  - python.md
  - benchmarks.md
  - contributing.md
