# Figures 4, 8 and 9 and Table 2 of the 2023 paper: three episodes, with and without augmentation.
extends: paper-main
datasets: [eurlex57k, arxiv]
episodes: 3
strategies: [ral, ral-augmented]
variants:
  ral-augmented: {strategy: ral, agent: {augment: true}}
