# ral-plus, its ablations and the baselines. `make study` runs this on nine corpora; docs/results.md has the outcome.
datasets: [hpo]
strategies:
  [ral-plus, random, plus-100, plus-unlearned, plus-no-surprise, plus-norankers,
   badge, coreset, typiclust, cal, entropy, margin, least-confidence, bald, mmc, adaptive, variance]
seeds: [0, 1, 2, 3, 4]
update_sizes: [100]
data: {root: data, min_label_count: 50, max_pool: 4096}
variants:
  plus-100: {strategy: ral-plus, agent: {window: 100}}
  plus-unlearned: {strategy: ral-plus, agent: {window: 100, policy: null, learn: false}}
  plus-no-surprise:
    {strategy: ral-plus, agent: {window: 100, policy: null, learn: false, weights: {presence: 0, absence: 0}}}
  plus-norankers: {strategy: ral-plus, agent: {window: 100, plus_rankers: []}}
