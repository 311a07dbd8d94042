"""The default classifier: kernel ridge regression on a frozen encoder, and a calibrated head."""
