# Not one of 0.1.0's files. It cuts them down to the few jobs whose tables are in recorded/.
trials: 2
extended:
  experiments:
    rivals: {trials: 1, methods: [strictness_2, jaccard_alone, BIRCH], scores: [adjusted_rand]}
