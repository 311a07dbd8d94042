# Section 5.1 of the 2023 paper: the baselines at update size 25 against 100, and the sizes that RAL chooses.
extends: paper-main
update_sizes: [25, 100]
