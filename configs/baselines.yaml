# The published baselines on part of the built-in corpus, in a few minutes. docs/baselines.md describes them.
datasets: [hpo]
strategies: [random, uncertainty, badge, coreset, typiclust, cal, entropy, margin, least-confidence, bald, mmc, adaptive]
seeds: [0, 1, 2]
update_sizes: [100]
budget: 500
data: {min_label_count: 50, max_pool: 4000, max_validation: 1000}
