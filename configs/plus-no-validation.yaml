# plus-study as a practitioner would run it, with no validation labels.
extends: plus-study
strategies: [ral-plus]
data: {max_validation: 0}
