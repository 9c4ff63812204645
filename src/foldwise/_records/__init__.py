"""What the layers hand each other, and the records that users are given."""
