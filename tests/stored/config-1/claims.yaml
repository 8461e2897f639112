# The paper's claims, and what counts as reproducing each. docs/claims.md explains the tests.

criteria:
  confidence: 0.95 # of paired intervals; those at single values are widened to hold together
  margin: 0.05 # "alike": the largest difference in α
  ceiling: 0.99 # a value where both methods' mean α reach this cannot tell them apart
  much_lower: 0.67 # "much lower": at most this fraction of the other's H
  one_height: 0.01 # "one height": the range of the heights over their mean
  holds: 0.9 # the share of tie orders, in both ways, for "reproduced"
  fails: 0.5 # below this share in both ways, "not reproduced"

claims:
  fig07_first: {figure: 7, claim: "Uniform's first merges all have one height", data: fig07, test: one_height, methods: [uniform]}
  fig07_top: {figure: 7, claim: "Uniform's H is above coincidence's", data: fig07, test: higher, methods: [uniform], others: [coincidence], note: "This is the text's claim; the caption favours coincidence."}
  fig07_ward: {figure: 7, claim: "Ward's H is lowest", data: fig07, test: higher, methods: [coincidence, uniform], others: [ward]}
  fig08_first: {figure: 8, claim: "Coincidence's first merges all have one height", data: fig08, test: one_height, methods: [coincidence]}
  fig08_top: {figure: 8, claim: "Coincidence's H is highest", data: fig08, test: higher, methods: [coincidence], others: [uniform, ward]}
  fig10_found: {figure: 10, claim: "All three methods find the two clusters", data: fig10, test: finds, methods: [coincidence, uniform, ward]}
  fig10_top: {figure: 10, claim: "Uniform's H is highest", data: fig10, test: higher, methods: [uniform], others: [coincidence, ward]}
  fig10_ward: {figure: 10, claim: "Ward's H is lowest", data: fig10, test: higher, methods: [coincidence, uniform], others: [ward]}
  fig11_found: {figure: 11, claim: "Only coincidence finds the two clusters", data: fig11, test: finds, methods: [coincidence], others: [uniform, ward]}
  fig12_found: {figure: 12, claim: "All three methods find the two clusters", data: fig12, test: finds, methods: [coincidence, uniform, ward]}
  fig12_ward: {figure: 12, claim: "Ward's H is lowest", data: fig12, test: higher, methods: [coincidence, uniform], others: [ward]}

  fig14_ward: {figure: 14, claim: "Ward's H is much the lowest", data: gaussians, ranges: [[0.15, 0.15]], test: much_lower, methods: [ward], others: [coincidence, uniform]}
  fig15_ward: {figure: 15, claim: "Ward's H is much the lowest", data: sector_angle, ranges: [[50, 50]], test: much_lower, methods: [ward], others: [coincidence, uniform]}
  fig16_ward: {figure: 16, claim: "Ward's H is much the lowest", data: sector_offset, ranges: [[0, 0]], test: much_lower, methods: [ward], others: [coincidence, uniform]}
  fig17_ahead: {figure: 17, claim: "Coincidence and Ward are ahead of uniform", data: gaussians, test: ahead, methods: [coincidence, ward], others: [uniform]}
  fig17_alike: {figure: 17, claim: "Coincidence and Ward are alike", data: gaussians, test: alike, methods: [coincidence], others: [ward]}
  fig18_best: {figure: 18, claim: "Coincidence is best for most θ", data: sector_angle, test: best, share: 0.51, methods: [coincidence], others: [uniform, ward]}
  fig18_between: {figure: 18, claim: "Ward beats uniform for 40° < θ < 60°", data: sector_angle, ranges: [[40, 60]], test: ahead, methods: [ward], others: [uniform], note: &chosen "This caption chose our reading of the geometry, so it is no independent confirmation."}
  fig18_outside: {figure: 18, claim: "Uniform beats Ward at other θ", data: sector_angle, ranges: [[0, 40], [60, 90]], test: ahead, methods: [uniform], others: [ward], note: *chosen}
  fig19_alike: {figure: 19, claim: "Uniform and Ward are alike", data: sector_offset, test: alike, methods: [uniform], others: [ward]}
  fig19_best: {figure: 19, claim: "Coincidence is best at every Δ", data: sector_offset, test: best, share: 1, methods: [coincidence], others: [uniform, ward], note: "This is the text's claim; the caption says most."}
  fig20_ward: {figure: 20, claim: "Ward's H is much the lowest at every Δ", data: gaussians, test: much_lower, methods: [ward], others: [coincidence, uniform]}
  fig21_ward: {figure: 21, claim: "Ward's H is much the lowest at every θ", data: sector_angle, test: much_lower, methods: [ward], others: [coincidence, uniform]}
  fig22_ward: {figure: 22, claim: "Ward's H is much the lowest at every Δ", data: sector_offset, test: much_lower, methods: [ward], others: [coincidence, uniform]}
