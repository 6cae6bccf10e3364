site_name: Layerline
site_description: A text file with one layer a line, as a checked PyTorch model
strict: true
use_directory_urls: false
hooks: [docs/site/generated_pages.py]
exclude_docs: |
  /make_keywords.py
  /site/*.py
  /examples/demo/
  __pycache__/
extra_css: [site/manual.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  icon: { logo: material/layers-triple }
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Light }

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core, plugins]
          options:
            docstring_style: null
            inherited_members: true
            separate_signature: true
            show_signature_annotations: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Layerline: index.md
  - Start:
      - published-models.md
      - text.md
      - from-flashlight.md
      - first-network.md
      - editors.md
  - The language:
      - language.md
      - composition.md
      - keywords.md
      - gallery.md
  - Models:
      - models.md
      - checkpoints.md
      - speech.md
      - segmenters.md
      - decoders.md
      - transducers.md
      - training.md
      - data.md
  - Speed:
      - backends.md
      - export.md
      - cache.md
      - performance.md
  - Extend:
      - write-a-layer.md
      - write-an-importer.md
      - plugins.md
      - extending-speech.md
  - Reference:
      - public-names.md
      - API:
          - api/layerline.md
          - api/layerline.checks.md
          - api/layerline.testing.md
          - api/layerline_plugins.blocks.md
          - api/layerline_plugins.readers.md
          - api/layerline_plugins.training.md
          - api/layerline_plugins.speech.md
          - api/layerline_plugins.text.md
          - api/layerline_plugins.hub.md
          - api/layerline_plugins.flashlight.md
      - glossary.md
      - changelog.md
      - contributing.md
