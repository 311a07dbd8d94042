# Figures 1 and 6 of the 2023 paper: RAL against the baselines at update size 100, with BERT-base.
# docs/data.md says where to get each corpus. Set data.root to the folder that holds them.
datasets: [arxiv, eurlex57k, patents, yelp]
strategies: [ral, random, alps, dal, subword]
seeds: [0, 1, 2]
update_sizes: [100]
data: {root: data, min_label_count: 50}
classifier:
  kind: finetune
  recipe: paper
  head_learning_rate: null  # one rate for the whole network, as in the papers
  model: google-bert/bert-base-uncased
  max_length: 512
  head: linear
  epochs: 15
  patience: 3
  batch_size: 24
  learning_rate: 5.0e-5
  carry_over: true
rankers:
  alps: {model: google-bert/bert-base-uncased}
  dal: {sub_batches: 10, max_steps: 2000}
