# Do the texts that ral-plus picks for MiniLM also suit a small BERT, fine-tuned once at the end?
extends: study
datasets: [hpo, goemotions]
strategies: [ral-plus, random]
update_sizes: [1000]
final_classifier:
  kind: finetune
  recipe: paper
  head_learning_rate: null  # one rate for the whole network, as in the papers
  model: google/bert_uncased_L-2_H-128_A-2
  max_length: 32
  learning_rate: 1.0e-3
  epochs: 30
