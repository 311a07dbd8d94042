# Section 4.3 of the 2023 paper: a policy learned on one corpus, carried to the others.
extends: paper-main
variants:
  ral-transferred: {strategy: ral, agent: {transfer_from: arxiv}}
strategies: [ral, ral-transferred, random]
update_sizes: [25]
