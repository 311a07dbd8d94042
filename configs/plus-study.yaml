# ral-plus against random selection, the fixed rankers and its own ablations. docs/results.md has the outcome.
datasets: [hpo, arxiv, reuters, cooking, goemotions]
strategies:
  [ral-plus, random, uncertainty, rare-labels, rare-uncertainty, label-names, variance, plus-unlearned, plus-norankers]
seeds: [0, 1, 2, 3, 4]
data: {root: data, min_label_count: 50, max_pool: 20000, max_validation: 2000, max_test: 4000}
variants:
  plus-unlearned: {strategy: ral-plus, agent: {learn: false}}
  plus-norankers: {strategy: ral-plus, agent: {plus_rankers: []}}
