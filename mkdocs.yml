site_name: Surefold
site_description: Plain Python over arrays, compiled to multi-core SIMD code and to CUDA
use_directory_urls: false # So that the built site opens from the disk.
hooks:
  - tools/manual_hooks.py

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the network.
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
      pygments_style: friendly
  - pymdownx.superfences

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Home: index.md
  - Start:
      - Tutorial: tutorial.md
      - Coming from Numba, Aeon or luna_thread: migrating.md
      - Auditing a Numba project: audit.md
  - Writing code:
      - Primitives: primitives.md
      - Ufuncs: ufuncs.md
      - The kernel language: language.md
      - Lists, dicts and sets: collections.md
      - Recursion, exceptions and generators: functions.md
      - Objects and records: objects.md
      - Functions declared for Numba: numba.md
      - Proofs: proofs.md
      - Functions and random numbers: math.md
      - Errors and warnings: errors.md
  - Data and devices:
      - Containers: containers.md
      - Arrays and ownership: arrays.md
      - GPUs: devices.md
      - Workflows and streams: workflows.md
      - Scaling out with Dask: scaling.md
      - Notebooks and other tools: tools.md
  - Reference:
      - Calls, threads and the cache: runtime.md
      - The five promises: guarantees.md
      - Performance: performance.md
      - Internals: internals.md
