"""Average effects, conditional effects and dose-response curves."""
