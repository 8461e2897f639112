# A quick run, for tests and for trying things out: `--configfile config/small.yaml`.
trials: 6
experiments:
  gaussians: {sweep: {start: 0.1, stop: 0.2, step: 0.05}}
  sector_angle: {sweep: {start: 30, stop: 70, step: 20}}
  sector_offset: {sweep: {start: 0, stop: 0.1, step: 0.1}}
ties: {runs: 10}
illustrations: {fields: {resolution: 101}}
