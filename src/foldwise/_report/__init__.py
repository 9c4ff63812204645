"""The words, tables, frames and plots of a verdict. Nothing here makes a test."""
