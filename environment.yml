# For Linux and Windows: CuPy has no macOS build.
name: gkviz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - anywidget>=0.9
  - cupy>=14
  - ipywidgets>=7.7
  - jupyterlab>=4.2
  - llvmlite>=0.45
  - matplotlib-base>=3.8
  - ml_dtypes>=0.5
  - numpy>=2.1.2
  - pandas>=2.2
  - psutil>=5.9
  - pygments>=2.17
  - pygraphviz>=2.0
  - scipy>=1.14
  - threadpoolctl>=3
  - tqdm>=4.60
  - pip
  - pip:
      - --editable .
