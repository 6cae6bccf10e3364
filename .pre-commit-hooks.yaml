- id: layerline-fmt
  name: core fmt
  description: Indent the blocks and align the comments of architectures.
  entry: core fmt
  language: python
  files: (?i)\.arch$
- id: layerline-check
  name: core check
  description: Check architectures, and apply the fixes that are certain.
  entry: core check --fix --quiet
  language: python
  files: (?i)\.arch$
