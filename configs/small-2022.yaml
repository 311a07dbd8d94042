# paper-2022 for two CPU cores.
extends: small-main
strategies: [random, alps, cvirs, dal, subword, random-linear]
classifier: {head: cnn}
variants:
  random-linear: {strategy: random, classifier: {head: linear}}
