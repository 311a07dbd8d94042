# paper-episodes for two CPU cores.
extends: small-main
budget: 100
episodes: 3
strategies: [ral, ral-augmented]
variants:
  ral-augmented: {strategy: ral, agent: {augment: true}}
