paper: false
trials: 30
style: {formats: [png, svg], mplstyle: my.mplstyle}
methods:
  dice: {linkage: average, similarity: "my_index.py:dice"}
  radius: {estimator: "my_methods.py:ByRadius"}
  kmeans: {estimator: sklearn.cluster.KMeans, params: {n_init: 3}}
experiments:
  rings:
    model: my_models.py:rings
    params: {n: 50}
    sweep:
      - {name: gap, values: [0.1, 0.2, 0.4]}
      - {name: method.strictness, values: [1, 2, 4]}
    methods: [coincidence, dice, radius]
    scores: [adjusted_rand, "my_scores.py:purest"]
  lab:
    cases: [{name: penguins, model: table, params: {path: lab.csv, truth: species, scale: standard}}]
    methods: [coincidence, dice, default, kmeans]
samples:
  close_rings: {experiment: rings, value: 0.1, trial: 0}
  birds: {experiment: lab}
claims:
  purer:
    figure: rings_purest
    claim: Clusters by radius are purer than those by coincidence
    data: rings
    test: ahead
    score: purest
    methods: [radius]
    others: [coincidence]
