# The paper's agent, run until its exploration has ended and then greedily on another seed, with both readings
# of its window. docs/papers.md has the outcome.
datasets: [cooking, goemotions, hpo]
strategies: [ral-steps, ral-labels, greedy-steps, greedy-labels, transferred, coinflip, coinflip-labels]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
budget: 400
data: {root: data, min_label_count: 100, max_pool: 2048, max_validation: 1000, max_test: 1200}
variants:
  ral-steps: {strategy: ral, episodes: 4}
  ral-labels: {strategy: ral, episodes: 4, agent: {window_counts: labels}}
  coinflip-labels: {strategy: coinflip, agent: {window_counts: labels}}
  # These retrain every 50 labels, as coinflip-labels does, so that they differ from it only in what they pick.
  greedy-steps: {strategy: ral, agent: {learned_by: ral-steps, greedy: true, window_counts: labels}}
  greedy-labels: {strategy: ral, agent: {learned_by: ral-labels, greedy: true, window_counts: labels}}
  transferred: {strategy: ral, agent: {learned_by: ral-steps, transfer_from: cooking, greedy: true, window_counts: labels}}
# The frozen classifier of 0.1.0, whose rounds are the cheapest.
classifier:
  model: sentence-transformers/all-MiniLM-L6-v2
  max_length: 128
  window: 0
  pooling: mean
  prompt: ''
  dense_layers: false
  single_label: false
  head_token: first
  head_learning_rate: null
  int8: false
  kernel: {ridge: 0.5, rbf_weight: 0.6, rbf_sharpness: 2, term_weight: 0.35, linear_weight: 0.1, neighbours: 10,
    neighbours_weight: 0.3, max_basis: 3000, name_prior: 0.2, name_slope: 2, name_offset: 3.3, name_terms_prior: 0.05,
    name_examples: 2, keyword_smoothing: 2, head_penalty: 0.5, lowest_threshold: 0.04, least_texts: 1,
    sparse_terms: 0, name_coverage: false, label_bias: 0, common_share: 1,
    combiner: false}
