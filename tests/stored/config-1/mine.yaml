methods:
  strict: {linkage: average, metric: coincidence, strictness: 3, delta: 0.1}
  kmeans: {estimator: sklearn.cluster.KMeans, params: {n_init: 10}}
  grid: {estimator: "my_methods.py:GridClustering", params: {cells: 10}}
experiments:
  rings:
    model: my_models.py:rings
    params: {n: 50}
    sweep: {name: gap, start: 0.1, stop: 0.5, step: 0.1}
    methods: [coincidence, strict, kmeans, grid]
