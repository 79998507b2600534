# For Linux and Windows: CuPy has no macOS build.
name: gkviz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - anywidget
  - cupy>=14
  - graphviz
  - ipywidgets
  - jupyterlab>=4.2
  - llvmlite>=0.45
  - matplotlib-base>=3.8
  - ml_dtypes
  - numpy>=2.1
  - pandas>=2.2
  - psutil
  - scipy
  - tqdm
  - pip
  - pip:
      - --editable .
