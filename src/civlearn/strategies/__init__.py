"""The ways to identify an effect. Each turns a design into an answer; `registry` lists them."""
