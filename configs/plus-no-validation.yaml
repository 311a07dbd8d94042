# ral-plus as a practitioner would run it, with no validation labels.
extends: study
strategies: [ral-plus]
data: {max_validation: 0}
