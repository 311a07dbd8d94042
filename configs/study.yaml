# Every strategy, and the ablations of ral-plus, with the frozen classifier. docs/results.md has the outcome.
datasets: [hpo, arxiv, reuters, cooking, goemotions]
strategies:
  [random, ral-plus, plus-unlearned, plus-norankers, variance, rare-uncertainty, rare-labels, label-names,
   uncertainty, ral, ral-nostrats, coinflip, alps, dal, subword, cvirs]
seeds: [0, 1, 2, 3, 4]
data: {root: data, min_label_count: 50, max_pool: 20000, max_validation: 2000, max_test: 4000}
variants:
  plus-unlearned: {strategy: ral-plus, agent: {learn: false}}
  plus-norankers: {strategy: ral-plus, agent: {plus_rankers: []}}
