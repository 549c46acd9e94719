"""The ways from a sample to an answer: named instruments, learned ones, and the paper's recipe."""
