# fair-trial with the paper's recipe, on a two-layer BERT.
extends: fair-trial
datasets: [cooking, hpo]
data: {max_validation: 500}
classifier:
  kind: finetune
  recipe: paper
  model: google/bert_uncased_L-2_H-128_A-2
  max_length: 32
  learning_rate: 1.0e-3  # as in claims
