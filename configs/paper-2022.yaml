# The 2022 strategy study: a CNN on BERT, against the linear head, with a budget of 2,000.
extends: paper-main
datasets: [eurlex57k, arxiv, nyt, rcv1, yelp, agnews, toxic]
budget: 2000
strategies: [random, alps, cvirs, dal, subword, random-linear]
classifier: {head: cnn}
variants:
  random-linear: {strategy: random, classifier: {head: linear}}
