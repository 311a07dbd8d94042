# The papers' claims, with a two-layer BERT in place of BERT-base. docs/results.md has the outcome.
datasets: [hpo, cooking]
strategies: [ral, ral-nostrats, coinflip, random, alps, dal, subword, random-cnn, ral-episodes, ral-augmented]
seeds: [0, 1, 2]
update_sizes: [25, 100]
budget: 400
agent: {epsilon_steps: 1000}  # 2.5 steps a label, as the paper's 2,500 for a budget of 1,000
data: {root: data, min_label_count: 50, max_pool: 4000, max_validation: 500, max_test: 1500}
ceiling: true
classifier:
  kind: finetune
  recipe: paper
  head_learning_rate: null  # one rate for the whole network, as in the papers
  model: google/bert_uncased_L-2_H-128_A-2
  max_length: 32
  learning_rate: 1.0e-3  # the best of 3e-4, 1e-3 and 3e-3 on validation, for both heads and corpora
variants:
  ral-episodes: {strategy: ral, episodes: 3}
  ral-augmented: {strategy: ral, episodes: 3, agent: {augment: true}}
  random-cnn: {strategy: random, classifier: {head: cnn}}
