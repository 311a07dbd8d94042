# paper-transfer for two CPU cores.
extends: small-main
datasets: [hpo, {path: hpo, name: hpo-systems, format: hpo-systems}]
budget: 100
variants:
  ral-transferred: {strategy: ral, agent: {transfer_from: hpo}}
strategies: [ral, ral-transferred, random]
update_sizes: [25]
