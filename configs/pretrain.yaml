# The policy that ral-plus ships with, from corpora whose licences allow commercial use. docs/ral-plus.md has the method.
datasets: [banking77, cooking, goemotions]
data: {root: data, min_label_count: 50}
agent: {learn: false}
classifier: {kernel: {sparse_terms: 0, combiner: false}}  # to save time
