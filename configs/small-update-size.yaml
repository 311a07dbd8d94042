# paper-update-size for two CPU cores.
extends: small-main
update_sizes: [25, 100]
