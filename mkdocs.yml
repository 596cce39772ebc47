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
      - Recipes: recipes.md
  - From Numba:
      - Coming from Numba, Aeon or luna_thread: migrating.md
      - Auditing a Numba project: audit.md
      - Functions declared for Numba: numba.md
  - Writing code:
      - Primitives: primitives.md
      - The kernel language: language.md
      - Maths, random numbers and NumPy's functions: math.md
      - Lists, dicts and sets: collections.md
      - Strings: strings.md
      - Objects and records: objects.md
      - Recursion, exceptions and generators: functions.md
      - Ufuncs: ufuncs.md
  - Data and devices:
      - Other libraries' data: containers.md
      - Arrays and ownership: arrays.md
      - GPUs: devices.md
      - Scaling out with Dask: scaling.md
      - Workflows and streams: workflows.md
  - Checking and tuning:
      - Errors and warnings: errors.md
      - Debugging and profiling: debugging.md
      - Proofs: proofs.md
      - Performance: performance.md
  - Reference:
      - The five promises: guarantees.md
      - Calls, threads, memory and the cache: runtime.md
      - Notebooks and other tools: tools.md
  - Contributing:
      - Internals: internals.md
      - Fuzzing the compiler: testing.md
