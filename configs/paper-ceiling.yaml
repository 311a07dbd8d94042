# Table 1 and Figure 5 of the 2023 paper: each corpus, and the classifier trained on all of it.
extends: paper-main
strategies: []
ceiling: true
