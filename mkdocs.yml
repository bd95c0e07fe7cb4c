# Zensical builds the manual from this file: run `make docs`.
site_name: recstream
site_description: Write machine-learning datasets record by record, in fixed memory.
site_dir: build/manual
# The pages then also open from the disk, with no server.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - macros:
      module_name: docs/command_tables
      on_error_fail: true
      render_by_default: false
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {returns_multiple_items: false}
            docstring_section_style: list
            filters: ["!^_", "^__(getitem|iter|len)__$"]
            inherited_members: true
            line_length: 90
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_source: false

nav:
  - README.md
  - Guides:
      - guides/writing.md
      - guides/formats.md
      - guides/photos.md
      - guides/detection.md
      - guides/tables.md
      - guides/text.md
      - guides/episodes.md
      - guides/hdf5-cache.md
      - guides/custom.md
      - guides/growing.md
      - guides/resuming.md
      - guides/checking.md
      - guides/frameworks.md
      - guides/stores.md
      - guides/clusters.md
      - guides/migrating.md
  - Reference:
      - Python API:
          - reference/api/writing.md
          - reference/api/fields.md
          - reference/api/reading.md
          - reference/api/converters.md
          - reference/api/clusters.md
          - reference/api/errors.md
      - Command line:
          - reference/commands.md
          - reference/command-line.md
      - Writing:
          - reference/guarantees.md
          - reference/writing.md
          - reference/resuming.md
          - reference/appending.md
          - reference/scaling.md
          - reference/stores.md
      - Fields:
          - reference/fields.md
          - reference/images.md
          - reference/boxes.md
      - Reading:
          - reference/reading.md
          - reference/checking.md
          - reference/snippets.md
          - reference/loaders.md
      - Converters:
          - reference/converters/README.md
          - reference/converters/images.md
          - reference/converters/imagenet.md
          - reference/converters/detection.md
          - reference/converters/voc.md
          - reference/converters/coco.md
          - reference/converters/yolo.md
          - reference/converters/segmentation.md
          - reference/converters/pairs.md
          - reference/converters/table.md
          - reference/converters/text.md
          - reference/converters/arrays.md
          - reference/converters/dataset.md
          - reference/converters/custom.md
          - reference/converters/archives.md
          - reference/converters/classes.md
          - reference/converters/splits.md
          - reference/converters/tfds.md
      - Formats:
          - reference/formats/tfrecord.md
          - reference/formats/webdataset.md
          - reference/formats/parquet.md
          - reference/formats/arrayrecord.md
          - reference/formats/megatron.md
          - reference/formats/hdf5.md
          - reference/formats/idx.md
          - reference/on-disk.md
      - performance.md
      - platforms.md
  - Contributing:
      - internals.md
      - fuzzing.md
