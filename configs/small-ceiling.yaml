# paper-ceiling for two CPU cores.
extends: small-main
strategies: []
ceiling: true
