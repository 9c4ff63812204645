"""The tests of a difference between two models, each as an Inference.

Rankings, pairs, margins and plans use the Inference alone. Optimism, ANOVA and Tukey's
test take the corrected t-test's variance from `corrected` instead.
"""
