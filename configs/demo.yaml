# Our agent, the paper's and its baselines on the built-in phenotype corpus, in a few minutes on two cores.
datasets: [hpo]
strategies: [ral-plus, ral, random, alps, dal, subword]
seeds: [0, 1, 2]
update_sizes: [100]
data: {min_label_count: 50}
