# paper-ablation for two CPU cores.
extends: small-main
strategies: [ral, ral-nostrats, coinflip, random, alps, dal, subword]
update_sizes: [25]
