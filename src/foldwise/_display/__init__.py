"""Tables, numbers and axes that know nothing of comparisons."""
