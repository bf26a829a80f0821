site_name: nextstate
site_dir: build/site
strict: true
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - Start:
      - index.md
      - concepts.md
  - Tutorials:
      - tutorials/test-an-agent.md
      - tutorials/coding-agent.md
      - tutorials/train-a-model.md
  - Make a world:
      - learning.md
      - rules.md
      - worlds.md
      - rest.md
      - screens.md
      - search.md
      - state.md
      - running.md
      - fiction.md
      - sources.md
      - domains.md
      - models.md
  - Test an agent:
      - tasks.md
      - faults.md
      - testing.md
      - episodes.md
      - serving.md
      - mcp.md
      - guard.md
  - Collect data:
      - importing.md
      - recording.md
      - curation.md
  - Train and measure:
      - evaluation.md
      - training.md
      - agents.md
      - training-agents.md
      - rl.md
      - openenv.md
      - measurements.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/files.md
      - reference/http.md
      - development.md
