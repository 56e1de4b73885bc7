# The manual as a site: `zensical serve`.
site_name: Rollick
site_dir: target/manual

theme:
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  # GitHub's anchors, so that one link works in both places.
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Start: [index.md, installing.md, tutorial.md]
  - How-to guides:
      - environments.md
      - compiled.md
      - from-sb3.md
      - pytorch.md
      - extending.md
      - comparing.md
      - gpu.md
      - deploying.md
  - Methods:
      - algorithms.md
      - on-policy.md
      - off-policy.md
      - networks.md
      - bonuses.md
      - regularizers.md
      - imitation.md
      - tasks.md
  - Reference:
      - command-line.md
      - python.md
      - config.md
      - files.md
      - limits.md
      - performance.md
      - quality.md
      - testing.md
