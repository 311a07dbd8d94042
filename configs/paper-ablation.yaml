# Figures 2, 3 and 7 of the 2023 paper: RAL with and without its rankers, and with a coin in its place.
extends: paper-main
strategies: [ral, ral-nostrats, coinflip, random, alps, dal, subword]
update_sizes: [25]
