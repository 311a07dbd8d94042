# The papers' claims, with a two-layer BERT in place of BERT-base. docs/results.md has the outcome.
datasets: [hpo, cooking]
strategies: [ral, ral-augmented, ral-nostrats, coinflip, random, alps, dal, subword, random-cnn]
seeds: [0, 1, 2]
update_sizes: [25, 100]
data: {root: data, min_label_count: 50, max_validation: 1000}
ceiling: true
classifier:
  kind: finetune
  model: google/bert_uncased_L-2_H-128_A-2
  max_length: 64
variants:
  ral-augmented: {strategy: ral, episodes: 3, agent: {augment: true}}
  random-cnn: {strategy: random, classifier: {head: cnn}}
