# paper-main for two CPU cores: a two-layer BERT on part of the built-in corpus, with a fifth of the budget.
datasets: [hpo]
strategies: [ral, random, alps, dal, subword]
seeds: [0, 1, 2]
update_sizes: [100]
budget: 200
data: {min_label_count: 200, max_pool: 1500, max_validation: 250, max_test: 500}
classifier:
  kind: finetune
  recipe: paper
  head_learning_rate: null  # one rate for the whole network, as in the papers
  model: google/bert_uncased_L-2_H-128_A-2
  max_length: 32
  epochs: 5
  learning_rate: 1.0e-3
