# Generating, clustering and scoring.
# Made by `./run python envs/pin.py`: see docs/contributing.md.
channels:
  - conda-forge
dependencies:
  - python==3.14.8
  - pip
  - pip:
      - cloudpickle==3.1.3
      - joblib==1.6.0
      - llvmlite==0.50.0
      - narwhals==2.31.0
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - psutil==7.2.2
      - python-dateutil==4.0.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - threadpoolctl==3.8.0
      - tzdata==2026.6
